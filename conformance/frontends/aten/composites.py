"""Ops that we state in simpler ones ourselves. Autograd then derives their gradients too."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

from conformance.frontends.aten.tensors import NoRule, Tensor

Sizes = int | Sequence[int]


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
    """In 16 bits, the scaled query, the scores and the weights may each be rounded to the dtype."""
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
    weights = torch.ops.aten._safe_softmax(scores, -1).to(value.dtype)
    if weights.requires_grad and value.element_size() == 2:
        # A fused backward takes each row's term from the rounded result. So does autograd, once the
        # result is divided by its weights' sum, which is 1.
        return weights @ value / weights.sum(-1, keepdim=True)
    return weights @ value


def _windows(
    x: Tensor,
    fill: float,
    outside: float,
    rank: int,
    kernel: Sizes,
    stride: Any,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Tensor:
    """Each window along a last axis. `outside` fills what `ceil_mode` adds beyond the padding."""

    def each(sizes: Sizes) -> list[int]:
        return [sizes] * rank if isinstance(sizes, int) else list(sizes) * (rank // len(sizes))

    settings = zip(each(kernel), each(stride or kernel), each(padding), each(dilation), strict=True)
    for size, step, pad, gap in settings:
        length, span = x.shape[-rank], gap * (size - 1) + 1
        count = (math.ceil if ceil_mode else math.floor)((length + 2 * pad - span) / step) + 1
        count -= (count - 1) * step >= length + pad
        x = F.pad(x.movedim(-rank, -1), (pad, pad), value=fill)
        x = F.pad(x, (0, (count - 1) * step + span - x.shape[-1]), value=outside)
        x = x.unfold(-1, span, step)[..., ::gap].movedim(-1, 0)
    return x.movedim(tuple(range(rank)), tuple(range(-1, -rank - 1, -1))).flatten(-rank)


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
    at = (rank, kernel_size, stride, padding, 1, ceil_mode)
    ones = torch.ones(input.shape[-rank:], dtype=torch.int64, device=input.device)
    counts = divisor_override or _windows(ones, int(count_include_pad), 0, *at).sum(-1)
    wide = torch.promote_types(input.dtype, torch.float32)
    return (_windows(input.to(wide), 0, 0, *at).sum(-1) / counts).to(input.dtype)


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
    at = (rank, kernel_size, stride, padding, dilation, ceil_mode)
    return _windows(input, -math.inf, -math.inf, *at).max(-1).values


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
    slots = torch.arange(input.numel(), device=input.device).reshape(input.shape)
    counted = torch.ones_like(slots, dtype=torch.bool)
    if input.ndim == 1:
        edges = offsets if include_last_offset else F.pad(offsets, (0, 1), value=len(input))
        slots = edges[:-1, None] + slots[: int(edges.diff().max())]
        counted = slots < edges[1:, None]
        slots = slots * counted
    named = input.flatten()[slots]
    counted = (counted if padding_idx is None else counted & (named != padding_idx % len(weight)))[
        ..., None
    ]
    rows = weight.to(torch.promote_types(weight.dtype, torch.float32))[named]
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.flatten()[slots][..., None]
    if mode == "max":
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
    "avg_pool2d": FUNCTIONS[F.avg_pool2d],
}
