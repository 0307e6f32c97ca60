from typing import Any

from tvm import topi

from conformance.core.outcome import Declined
from conformance.ops.forms.arguments import each
from conformance.ops.forms.te_expressions import Tensor


def matmul(input: Tensor, other: Tensor) -> Tensor:
    ranks = len(input.shape), len(other.shape)
    if ranks == (3, 3):
        return topi.nn.batch_matmul(input, other, transpose_b=False)
    if ranks != (2, 2):
        raise Declined("TOPI multiplies two matrices, or two stacks of them")
    return topi.matmul(input, other)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if len(input.shape) != 2 or len(weight.shape) != 2:
        raise Declined("TOPI's dense takes two matrices")
    return topi.nn.dense(input, weight, bias)


def conv1d(**arguments: Any) -> Tensor:
    return _convolved(topi.nn.group_conv1d_ncw, 1, **arguments)


def conv2d(**arguments: Any) -> Tensor:
    return _convolved(topi.nn.group_conv2d_nchw, 2, **arguments)


def _convolved(
    kernel: Any,
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Tensor:
    _batched(input, rank)
    gaps = each(dilation, rank)
    reach = [gap * (int(size) - 1) for gap, size in zip(gaps, weight.shape[2:], strict=True)]
    if padding == "same":  # TOPI's own SAME puts an odd pixel first.
        sides = [length // 2 for length in reach] + [length - length // 2 for length in reach]
    else:
        sides = each(0 if padding == "valid" else padding, rank) * 2
    return _biased(kernel(input, weight, each(stride, rank), sides, gaps, groups), bias)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    output_padding: Any,
    groups: int,
    dilation: Any,
) -> Tensor:
    _batched(input, 2)
    if each(dilation) != [1, 1]:
        raise Declined("TOPI's transposed convolution has no dilation")
    found = topi.nn.group_conv2d_transpose_nchw(
        input, weight, each(stride), each(padding), input.dtype, each(output_padding), groups
    )
    return _biased(found, bias)


def _batched(input: Tensor, rank: int) -> None:
    if len(input.shape) != rank + 2:
        raise Declined("TOPI's convolutions need a batch axis")


def _biased(found: Tensor, bias: Tensor | None) -> Tensor:
    return (
        found if bias is None else topi.add(found, topi.expand_dims(bias, 1, len(found.shape) - 2))
    )
