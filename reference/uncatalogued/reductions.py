"""Reductions and scans beside the catalogue's."""

from functools import partial
from typing import Any

from reference.numerics import Definition, Precision, Tracked
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import Values, narrowed, read, wide
from reference.numerics.normalising import moments
from reference.numerics.sums import product, running_product
from reference.shared.norms import length
from reference.shared.rows import in_float32, reduced, scanned


@Definition
def prod(p: Precision, input: Values, *, dim: Any = None, keepdim: bool = False) -> Tracked:
    return reduced(product, read(p, "input", input), dim, keepdim)


@Definition
def cumprod(p: Precision, input: Values, *, dim: int) -> Tracked:
    return scanned(running_product, read(p, "input", input), dim)


@Definition
def vector_norm(
    p: Precision, input: Values, *, ord: float = 2, dim: Any = None, keepdim: bool = False
) -> Tracked:
    step = in_float32(partial(length, order=ord), p)
    return reduced(step, abs(read(p, "input", input)), dim, keepdim)


@Definition
def std(
    p: Precision, input: Values, *, dim: Any = None, correction: float = 1, keepdim: bool = False
) -> Tracked:
    step = in_float32(lambda rows: FUNCTIONS["sqrt"](moments(rows, correction)[0]), p)
    return reduced(step, read(p, "input", input), dim, keepdim)


@Definition
def running_mean(p: Precision, input: Values, *, dim: Any = None, keepdim: bool = False) -> Tracked:
    """The mean that comes with a variance, and so may be Welford's."""
    x = read(wide(p), "input", input)
    return reduced(lambda rows: narrowed(moments(rows)[1], p), x, dim, keepdim)
