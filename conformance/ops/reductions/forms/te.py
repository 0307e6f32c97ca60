from typing import Any

from tvm import topi

from conformance.ops.forms.arguments import axes_of
from conformance.ops.forms.te_expressions import Tensor


def sum(input: Tensor, dim: Any, keepdim: bool) -> Tensor:
    return topi.sum(input, axes_of(dim), keepdim)


def amax(input: Tensor, dim: Any, keepdim: bool) -> Tensor:
    return topi.max(input, axes_of(dim), keepdim)


def argmax(input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    return topi.argmax(input, axes_of(dim), keepdim).astype("int64")


def cumsum(input: Tensor, dim: int) -> Tensor:
    return topi.cumsum(input, dim)


def topk(input: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> tuple[Tensor, ...]:
    return tuple(topi.topk(input, k, dim, is_ascend=not largest))
