"""What our own TE kernels are made of. They compute 16-bit inputs in float32 and round once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tvm import te, tirx

Expr: TypeAlias = Any
Tensor: TypeAlias = te.Tensor


@dataclass(frozen=True)
class Prefix:
    """An output whose length depends on the data: the first `count[0]` of `values`."""

    values: Tensor
    count: Tensor


def wide_type(tensor: Tensor) -> str:
    return "float64" if str(tensor.dtype) == "float64" else "float32"


def dtype_of(value: Expr) -> str:
    return str(value.dtype if hasattr(value, "dtype") else value.ty.dtype)  # Moved in TVM 0.27.


def number(value: float, like: Expr) -> Expr:
    """A constant of `like`'s type. A bare Python number would be rounded to float32."""
    return tirx.const(value, dtype_of(like))


def wide(tensor: Tensor, index: Sequence[Expr]) -> Expr:
    """The widened element that `index` names, broadcasting as numpy does."""
    aligned = zip(tensor.shape, index[len(index) - len(tensor.shape) :], strict=True)
    at = [0 if isinstance(size, tirx.IntImm) and size.value == 1 else i for size, i in aligned]
    return tensor(*at).astype(wide_type(tensor))


def log1p(x: Expr) -> Expr:
    """Accurate for small x, which TVM's own `log1p`, lowered to `log(1 + x)`, is not."""
    one = number(1, x)
    rounded = one + x
    return tirx.Select(rounded == one, x, te.log(rounded) * (x / (rounded - one)))


def positive_part(x: Expr) -> Expr:
    """`max(x, 0)` that keeps NaN."""
    return tirx.Select(x < number(0, x), number(0, x), x)


def softplus(x: Expr) -> Expr:
    return positive_part(x) + log1p(te.exp(-te.abs(x)))


def elementwise(like: Tensor, element: Callable[..., Expr]) -> Tensor:
    return te.compute(like.shape, lambda *index: element(*index).astype(like.dtype))


def loss(like: Tensor, term: Callable[..., Expr], reduction: str) -> Tensor:
    """The terms at each index of `like`, under PyTorch's `reduction`."""
    if reduction == "none" or not like.shape:
        return elementwise(like, term)
    axes = [te.reduce_axis((0, size)) for size in like.shape]
    total = te.compute((), lambda: te.sum(term(*(axis.var for axis in axes)), axis=axes))
    sizes = {"sum": [], "mean": like.shape, "batchmean": like.shape[:1]}[reduction]
    divisor = math.prod(sizes, start=tirx.const(1, "int64")).astype(total.dtype)
    return te.compute((), lambda: (total() / divisor).astype(like.dtype))
