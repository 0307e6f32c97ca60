"""What our own TE kernels are made of. They compute 16-bit inputs in float32 and round once."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tvm import te, tirx

Expr: TypeAlias = Any
Tensor: TypeAlias = te.Tensor


class Prefix(NamedTuple):
    """An output whose length depends on the data: the first `length[0]` of `values`."""

    values: Tensor
    length: Tensor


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
    """Accurate for small x. TVM's own is `log(1 + x)`, and it simplifies the usual correction
    `(1 + x) − 1` away, so small x takes the series of `2·atanh(x / (2 + x))`.
    """
    s = x / (number(2, x) + x)
    series = number(0, x)
    for odd in range(29 if dtype_of(x) == "float64" else 13, 0, -2):
        series = series * (s * s) + number(2 / odd, x)
    return tirx.Select(te.abs(x) < number(0.4, x), s * series, te.log(number(1, x) + x))


def positive_part(x: Expr) -> Expr:
    """`max(x, 0)` that keeps NaN."""
    return tirx.Select(x < number(0, x), number(0, x), x)


def softplus(x: Expr) -> Expr:
    return positive_part(x) + log1p(te.exp(-te.abs(x)))


def elementwise(like: Tensor, element: Callable[..., Expr]) -> Tensor:
    return te.compute(like.shape, lambda *index: element(*index).astype(like.dtype))


def product(sizes: Sequence[Expr]) -> Expr:
    return math.prod(sizes, start=tirx.const(1, "int64"))


def summed(shape: Sequence[Expr], over: Sequence[Expr], term: Callable[..., Expr]) -> Tensor:
    """For each index of `shape`, the sum of `term(*index, *inner)` over axes of the sizes `over`."""
    if not over:
        return te.compute(shape, lambda *index: term(*index))
    axes = [te.reduce_axis((0, size)) for size in over]
    total = te.compute(
        shape, lambda *index: te.sum(term(*index, *(a.var for a in axes)), axis=axes)
    )
    # TVM starts a sum in its loop's first turn, so it never writes a sum of nothing.
    return te.compute(
        shape, lambda *index: tirx.Select(product(over) > 0, total(*index), number(0, total))
    )


def loss(like: Tensor, term: Callable[..., Expr], reduction: str) -> Tensor:
    """The terms at each index of `like`, under PyTorch's `reduction`."""
    if reduction == "none":
        return elementwise(like, term)
    total = summed((), like.shape, term)
    sizes = {"sum": [], "mean": like.shape, "batchmean": like.shape[:1]}[reduction]
    return te.compute((), lambda: (total() / product(sizes).astype(total.dtype)).astype(like.dtype))
