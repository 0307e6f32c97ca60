"""Reductions and scans beside the catalogue's."""

import math
from functools import partial
from typing import Any

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import Values, narrowed, read, wide
from reference.numerics.normalising import moments
from reference.numerics.quick import in_shape
from reference.numerics.selections import compare, place_of_largest
from reference.numerics.summation import SIGMAS
from reference.numerics.sums import product, running_product
from reference.numerics.tracked import LIKELY_SHARE, unrounded
from reference.shared.norms import length
from reference.shared.rows import in_float32, not_empty, reduced, scanned


@Definition
def prod(p: Precision, input: Values, *, dim: Any = None, keepdim: bool = False) -> Tracked:
    return reduced(product, read(p, "input", input), dim, keepdim)


@Definition
def cumprod(p: Precision, input: Values, *, dim: int) -> Tracked:
    return scanned(running_product, read(p, "input", input), dim)


@Definition
def logcumsumexp(p: Precision, input: Values, *, dim: int) -> Tracked:
    """Bound: each step of a running `logaddexp` rounds its result, and takes two functions for what it
    gains. No step enlarges an earlier error. A sum of shifted exponentials rounds once for each term.
    """

    def step(rows: Tracked) -> Tracked:
        value, fine = np.logaddexp.accumulate(rows.value, -1), rows.p

        def passed_on(errors: Array, share: float) -> Array:
            """A term counts by its weight, so a masked one does not."""
            errors = in_shape(errors, rows.shape)
            raised = np.logaddexp.accumulate(rows.value + errors / share, -1) - value
            return np.fmin(np.maximum.accumulate(errors, -1), np.abs(raised) * share)

        found = Tracked(value, fine)
        if not rows.is_exact:
            errors = passed_on(rows.radius, 1), passed_on(rows.likely, 1 / SIGMAS)
            found = unrounded(value, *errors, [rows])
        gains = np.fmin(np.abs(np.diff(value, prepend=-np.inf)), 1)
        own = fine.u * (found.size + 1) + fine.error(2, functions=2) * gains
        return found.within(np.cumsum(own, -1))

    return scanned(in_float32(step, p), read(p, "input", input), dim)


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


def in_any_order(found: Tracked, size: Array, operands: int, terms: int) -> Tracked:
    """A contraction of several operands, pair by pair in any order. Its `terms` add up to `size` in size."""
    rate = (operands - 1) * (found.p.u + terms * found.p.u_acc)
    pace = (operands - 1) * (found.p.u + math.sqrt(terms / 3) * found.p.u_acc)
    return found.within(rate * size, LIKELY_SHARE * pace / rate)


@Definition
def hardmax(p: Precision, input: Values, *, dim: int) -> Tracked:
    """1 at the first of the largest along `dim`, and 0 elsewhere."""
    x = read(p, "input", input)
    domain.no_nan("input", x.value)

    def step(rows: Tracked) -> Tracked:
        place = place_of_largest(not_empty(rows), -1)[..., None]
        return compare(np.equal, place, Tracked.exact(x.p, np.arange(rows.shape[-1])))

    return scanned(step, x, dim)
