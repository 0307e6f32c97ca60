"""Sums over the last axis of a span, in the orders that kernels take.

A rounded addition never falls when an operand rises. So the terms' low ends and their high ends,
added in the kernel's own order, enclose its sum.
"""

import math
from collections.abc import Callable

import numpy as np

from conformance.core.dtypes import rounded, widened
from conformance.ledger.model import in_dtype
from conformance.ledger.shared.spans import SPECIALS, Span
from reference.numerics import FORMATS, Array, Bounded, Precision, Tracked
from reference.numerics.terms import total

Add = Callable[[Span], Span]

_CASCADE_LEVELS, _CASCADE_STEP = 8, 16


def in_any_order(p: Precision, terms: Span) -> Span:
    """As a conforming kernel adds. The sum is not yet in the dtype, so it may pass its range."""
    return _with_specials(terms, Span.of(total(p, _numbers(terms), -1)))


def in_turn(dtype: str, terms: Span) -> Span:
    """One term after another, in the dtype. No compiler may reorder that, at any vector width."""
    return _in_dtype(dtype, terms, _running)


def in_cascade(dtype: str, kept: Array, terms: Span) -> Span:
    """PyTorch's scalar loop for nll_loss, in the dtype. Each level passes its sum on to the next
    after every 16th, 256th, … position, unless that position is ignored.
    """

    def add(values: Array) -> Array:
        at, left = np.flatnonzero(kept), []
        values = values[..., at]
        for level in range(1, _CASCADE_LEVELS):
            ends = np.flatnonzero(at % _CASCADE_STEP**level == 0)
            sums = [_running(part) for part in np.split(values, ends + 1, -1)]
            left.append(sums[-1])
            values, at = np.stack(sums, -1)[..., :-1], at[ends]
        return _running(np.stack([*left, _running(values)], -1))

    return _in_dtype(dtype, terms, add)


def flat(terms: Span, leading: int = 0) -> Span:
    """With all but the `leading` axes as one."""
    shape = terms.low.shape
    length = math.prod(shape[leading:])
    return terms.map(lambda values: np.reshape(values, (*shape[:leading], length)))


def _running(values: Array) -> Array:
    if not values.shape[-1]:
        return np.zeros(values.shape[:-1], values.dtype)
    return np.add.accumulate(values, -1)[..., -1]  # `sum` would add in pairs, and in float32.


def _in_dtype(dtype: str, terms: Span, add: Callable[[Array], Array]) -> Span:
    largest = FORMATS[dtype].largest
    ends = np.where(np.isfinite(terms.low), [terms.low, terms.high], 0)
    low, high = widened(add(rounded(np.clip(ends, -largest, largest), dtype)))
    # NaN means that partial sums overflowed both ways.
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    inner = [np.where(low == high, end, np.clip(end, -largest, largest)) for end in (low, high)]
    terms = terms.including(np.inf, ends[1] > largest).including(-np.inf, ends[0] < -largest)
    return _with_specials(terms, Span.around(low, high, *inner))


def _numbers(terms: Span) -> Bounded:
    finite = np.isfinite(terms.low)
    return Span(np.where(finite, terms.low, 0), np.where(finite, terms.high, 0)).answer()


def _with_specials(terms: Span, numbers: Span) -> Span:
    """The sum of the terms, given that of their `numbers`."""
    if not terms.others and not numbers.others:
        return numbers
    nan, above, below = (terms.may_be(s).any(-1) | numbers.may_be(s) for s in SPECIALS)
    forced = np.where(np.isfinite(terms.low), 0, terms.low).sum(-1)
    found = (numbers + forced).including(np.nan, nan | (above & below))
    return found.including(np.inf, above).including(-np.inf, below)


def running_sums(dtype: str, terms: Tracked, divisor: Array | None) -> Tracked:
    """An `adder` for tracked arrays: one term after another in the dtype, which the divisor has too."""
    ends = rounded([terms.value - terms.radius, terms.value + terms.radius], dtype)
    sums = np.add.accumulate(ends, -1).astype(terms.p.work)
    low, high = sums if divisor is None else in_dtype(dtype, sums / in_dtype(dtype, divisor))
    sure = (low == high) | (np.isnan(low) & np.isnan(high))
    lost = np.logical_or.accumulate(np.broadcast_to(np.isinf(terms.likely), terms.shape), -1)
    lost = lost | (~sure & ~np.isfinite(high - low))
    value, radius = np.where(sure, low, (low + high) / 2), np.where(sure, 0, np.abs(high - low) / 2)
    radius = np.where(lost, np.inf, radius)
    return Tracked(value, terms.p, radius, radius)
