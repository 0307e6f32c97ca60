"""Ops in simpler ones, from which autograd derives their gradients. The catalogue gives their results."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from conformance.frontends.aten.tensors import NoRule, Tensor, array_of, tensor_of
from reference.ops.embeddings.embedding_bag import bag_slots
from reference.shared.convolutions import Sizes
from reference.shared.pooling import Windows, sliding


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if dropout_p:
        raise NoRule("the formula uses dropout, which is random")
    if enable_gqa:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.mT
    if is_causal:
        seen = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
        scores = scores.masked_fill(~seen, -math.inf)
    if attn_mask is not None:
        scores = (
            scores.masked_fill(~attn_mask, -math.inf)
            if attn_mask.dtype == torch.bool
            else scores + attn_mask
        )
    if not scores.requires_grad or not scores.numel():
        return torch.ops.aten._safe_softmax(scores, -1).to(value.dtype) @ value
    if value.element_size() > 2:
        return _RecomputedSoftmax.apply(scores).to(value.dtype) @ value
    # A fused backward takes each row's term from the rounded result. So does autograd, once the
    # result is divided by its weights' sum, which is 1.
    total, blind = _logsumexp(scores.detach().float())
    weights = (scores.float() - total).exp().to(value.dtype)
    return weights @ value / weights.sum(-1, keepdim=True).masked_fill(blind, 1)


def _logsumexp(scores: Tensor) -> tuple[Tensor, Tensor]:
    """It is 0 for the queries that see no key, which are given too."""
    total = scores.logsumexp(-1, keepdim=True)
    return total.masked_fill(blind := total == -math.inf, 0), blind


class _RecomputedSoftmax(torch.autograd.Function):  # type: ignore[misc]
    """A fused backward works the scores out anew, and subtracts the logsumexp that it saved. Their
    errors then do not cancel, as they do in a softmax.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(scores: Tensor) -> Tensor:
        return (scores - _logsumexp(scores)[0]).exp()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (weights,) = ctx.saved_tensors
        return torch.ops.aten._softmax_backward_data(gradient, weights, -1, weights.dtype)


def _taps(x: Tensor, windows: Windows, fill: float) -> Tensor:
    """Each window along a last axis."""
    pixels = F.pad(x.flatten(-len(windows.sizes)), (0, 1), value=fill)
    return pixels[..., tensor_of(np.where(windows.inside, windows.flat, -1), x.device)]


def _average_pool(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Any = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    windows = sliding(input.shape[-rank:], kernel_size, stride, padding, 1, ceil_mode)
    counts = divisor_override or tensor_of(
        windows.counts(padding if count_include_pad else 0), input.device
    )
    wide = torch.promote_types(input.dtype, torch.float32)
    return (_taps(input.to(wide), windows, 0).sum(-1) / counts).to(input.dtype)


def _max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Any = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    windows = sliding(input.shape[-rank:], kernel_size, stride, padding, dilation, ceil_mode)
    return _taps(input, windows, -math.inf).max(-1).values


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor = None,
    mode: str = "mean",
    per_sample_weights: Tensor = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    **others: Any,
) -> Tensor:
    """Each bag is filled up to the longest with entries that do not count."""
    if others["max_norm"] is not None or others["scale_grad_by_freq"] or others["sparse"]:
        raise NoRule("the formula uses embedding_bag with max_norm, scale_grad_by_freq or sparse")
    if include_last_offset and offsets is not None:
        input = input[: int(offsets[-1])]
    starts = None if offsets is None else array_of(offsets)
    bags = bag_slots(array_of(input), starts, include_last_offset, padding_idx, len(weight))
    slots, counted = tensor_of(bags[0], input.device), tensor_of(bags[1][..., None], input.device)
    named = input.flatten()[slots]
    rows = weight.to(torch.promote_types(weight.dtype, torch.float32))[named]
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.flatten()[slots][..., None]
    if mode == "max" and rows.shape[1]:
        found = rows.masked_fill(~counted, -math.inf).max(1).values.where(counted.any(1), 0)
    else:
        found = rows.where(counted, 0).sum(1) / (
            counted.sum(1).clamp_min(1) if mode == "mean" else 1
        )
    return found.to(weight.dtype)


def convolution_backward(
    grad_output: Tensor,
    input: Tensor,
    weight: Tensor,
    bias_sizes: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    output_mask: Sequence[bool],
) -> tuple[Tensor, Tensor, Tensor]:
    """The input's gradient is the transposed convolution, and the weight's a convolution over the batch."""
    rank = input.ndim - 2
    stride, padding, dilation = (
        list(each) * (rank // len(each)) for each in (stride, padding, dilation)
    )
    sizes = zip(
        input.shape[2:],
        grad_output.shape[2:],
        weight.shape[2:],
        stride,
        padding,
        dilation,
        strict=True,
    )
    left_over = [n - ((m - 1) * s - 2 * p + d * (k - 1) + 1) for n, m, k, s, p, d in sizes]
    wide, narrow = (grad_output, input) if transposed else (input, grad_output)

    def of_input() -> Tensor:
        extra = [0] * rank if transposed else left_over
        return torch.convolution(
            grad_output, weight, None, stride, padding, dilation, not transposed, extra, groups
        )

    def of_weight() -> Tensor:
        images = wide.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
        found = torch.convolution(
            images,
            narrow.transpose(0, 1),
            None,
            dilation,
            padding,
            stride,
            False,
            [0] * rank,
            groups,
        )
        return found.transpose(0, 1)[:, :, *map(slice, weight.shape[2:])]

    return (
        of_input() if output_mask[0] else None,
        of_weight() if output_mask[1] else None,
        grad_output.sum([0, *range(2, input.ndim)]) if output_mask[2] else None,
    )


# In place of these functions, wherever the formula calls them.
FUNCTIONS: dict[Any, Callable[..., Tensor]] = {
    F.scaled_dot_product_attention: attention,
    F.embedding_bag: embedding_bag,
    **{
        getattr(F, f"avg_pool{rank}d"): functools.partial(_average_pool, rank) for rank in (1, 2, 3)
    },
    **{getattr(F, f"max_pool{rank}d"): functools.partial(_max_pool, rank) for rank in (1, 2, 3)},
}
# In place of these ATen ops, where PyTorch's own steps lead to them.
OPS: dict[str, Callable[..., Any]] = {
    "convolution_backward": convolution_backward,
}
