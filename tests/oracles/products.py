"""Products, an output element at a time."""

import numpy as np
from mpmath import mp, mpf

from tests.oracles.rows import softmax


def _pair(sizes, count=2):
    return np.broadcast_to(sizes, count)


def matmul(input, other):
    return (
        np.asarray(np.matmul(input, other) + mpf(0), object)
        if input.shape[-1]
        else np.full(np.matmul(np.zeros(input.shape), np.zeros(other.shape)).shape, mpf(0))
    )


def linear(input, weight, bias):
    return np.asarray(matmul(input, weight.T) + (0 if bias is None else bias), object)


def conv2d(input, weight, bias, stride, padding, dilation, groups):
    rank = weight.ndim - 2
    if input.ndim == rank + 1:
        return conv2d(input[None], weight, bias, stride, padding, dilation, groups)[0]
    stride, dilation = _pair(stride, rank), _pair(dilation, rank)
    reach = dilation * np.subtract(weight.shape[2:], 1)
    both = reach if padding == "same" else 2 * _pair(0 if padding == "valid" else padding, rank)
    found = np.full(
        (len(input), len(weight), *((input.shape[2:] + both - reach - 1) // stride + 1)), mpf(0)
    )
    for n, o, *place in np.ndindex(found.shape):
        first = o // (len(weight) // groups) * weight.shape[1]
        for c, *tap in np.ndindex(weight.shape[1:]):
            at = place * stride + tap * dilation - both // 2
            if (at >= 0).all() and (at < input.shape[2:]).all():
                found[n, o, *place] += input[n, first + c, *at] * weight[o, c, *tap]
    return found if bias is None else found + bias.reshape(-1, *[1] * rank)


conv1d = conv2d


def conv_transpose2d(input, weight, bias, stride, padding, output_padding, groups, dilation):
    if input.ndim == 3:
        return conv_transpose2d(
            input[None], weight, bias, stride, padding, output_padding, groups, dilation
        )[0]
    stride, padding, dilation = map(_pair, (stride, padding, dilation))
    sizes = np.subtract(input.shape[2:], 1) * stride + np.subtract(weight.shape[2:], 1) * dilation
    sizes += 1 + _pair(output_padding) - 2 * padding
    found = np.full((len(input), weight.shape[1] * groups, *sizes), mpf(0))
    for n, c, *pixel in np.ndindex(input.shape):
        first = c // (len(weight) // groups) * weight.shape[1]
        for o, *tap in np.ndindex(weight.shape[1:]):
            at = pixel * stride + tap * dilation - padding
            if (at >= 0).all() and (at < sizes).all():
                found[n, first + o, *at] += input[n, c, *pixel] * weight[c, o, *tap]
    return found if bias is None else found + bias[:, None, None]


def scaled_dot_product_attention(query, key, value, attn_mask, is_causal, scale, enable_gqa):
    found = np.full((*query.shape[:-1], value.shape[-1]), mpf(0))
    factor = 1 / mp.sqrt(query.shape[-1]) if scale is None else mpf(scale)
    mask = np.broadcast_to(
        True if attn_mask is None else attn_mask, (*query.shape[:-1], key.shape[-2])
    )
    for *head, row in np.ndindex(query.shape[:-1]):
        shared = (*head[:-1], head[-1] * key.shape[-3] // query.shape[-3]) if head else ()
        keys = [
            at
            for at in range(key.shape[-2])
            if (mask.dtype != bool or mask[*head, row, at]) and not (is_causal and at > row)
        ]
        if keys:
            scores = key[shared][keys] @ query[*head, row] * factor + (
                0 if mask.dtype == bool else mask[*head, row][keys]
            )
            found[*head, row] = softmax(scores, 0) @ value[shared][keys]
    return found
