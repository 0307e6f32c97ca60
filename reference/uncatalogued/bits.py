"""Whole numbers that rounding leaves open, as bits: masks, shifts, wrapping, and the bits of reals."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reference.numerics import Array, Precision, Tracked
from reference.numerics.choices import one_of_two
from reference.numerics.named import unknown
from reference.numerics.tracked import unrounded

Span = tuple[int, int]  # The least and the most that a dtype holds.
_FAR = 2.0**61


def _ends(x: Tracked, span: Span) -> tuple[Array, Array]:
    least, most = max(span[0], -_FAR), min(span[1], _FAR)
    radius = np.floor(x.radius)
    low, high = (np.clip(x.value + step, least, most) for step in (-radius, radius))
    return low.astype(np.int64), high.astype(np.int64)


def _from_ends(value: Array, low: Array, high: Array, *operands: Tracked) -> Tracked:
    value = np.asarray(value, operands[0].p.work)
    radius = np.maximum(value - low, high - value)
    doubt = sum(each.likely for each in operands)
    likely = np.where(np.isinf(doubt), np.inf, np.where(doubt > 0, radius, 0))
    return unrounded(value, radius, likely, operands)


def _known_bits(x: Tracked, span: Span) -> tuple[Array, Array]:
    """The bits that must be set, and those that may be. All below the first at which the ends differ may."""
    low, high = _ends(x, span)
    free: Array = low ^ high
    for by in (1, 2, 4, 8, 16, 32):
        free = free | (free >> by)
    return low & ~free, low | free


def bitwise(op: Callable[[Array, Array], Array], a: Tracked, b: Tracked, span: Span) -> Tracked:
    """`op` is and, or or xor. A bit is known if it comes out the same whichever the open ones are."""
    corners = [op(x, y) for x in _known_bits(a, span) for y in _known_bits(b, span)]
    must, may = np.bitwise_and.reduce(corners), np.bitwise_or.reduce(corners)
    has_sign = must <= may
    low, high = np.where(has_sign, must, span[0]), np.where(has_sign, may, span[1])
    return _from_ends(op(a.value.astype(np.int64), b.value.astype(np.int64)), low, high, a, b)


def inverted(x: Tracked, span: Span) -> Tracked:
    return x.but(value=np.asarray(sum(span) - x.value), addends=None)


def shifted(x: Tracked, by: Tracked, direction: int, span: Span) -> Tracked:
    """To the left if `direction` is 1, where it is still to be `wrapped`, and to the right if it is −1."""

    def shift(values: Array, places: Array) -> Array:
        places = np.where(places < 0, 64, np.minimum(places, 64)).astype(np.int64)
        return np.floor(np.ldexp(values.astype(x.p.work), direction * places))

    value, (fewest, most) = shift(x.value, by.value), _ends(by, span)
    counts = (fewest, np.maximum(fewest, 0), most)
    corners = [shift(end, count) for end in _ends(x, span) for count in counts]
    return _from_ends(value, np.min(corners, 0), np.max(corners, 0), x, by)


def divided(x: Tracked, by: Tracked, floored: bool, span: Span) -> tuple[Tracked, Tracked]:
    """The quotient, and what is left over. `by` is exact, and nowhere 0."""
    divisor = by.value.astype(np.int64)

    def both(values: Array) -> tuple[Array, Array]:
        left = (np.mod if floored else np.fmod)(values, divisor)
        return (values - left) // divisor, left

    (quotient, left), (first, low), (last, high) = map(
        both, (x.value.astype(np.int64), *_ends(x, span))
    )
    most = np.abs(divisor) - 1
    low = np.where(first == last, low, np.where(floored & (divisor > 0), 0, -most))
    high = np.where(first == last, high, most)
    return (
        _from_ends(quotient, np.minimum(first, last), np.maximum(first, last), x),
        _from_ends(left, low, high, x),
    )


def wrapped(x: Tracked, span: Span) -> Tracked:
    """Into a dtype's range. An interval that wraps only in part may be anywhere in it."""
    count, radius = span[1] - span[0] + 1, np.floor(x.radius)
    turns = [np.floor((x.value + step - span[0]) / count) for step in (0, -radius, radius)]
    if not (np.any(turns[1]) or np.any(turns[2])):
        return x
    value, together = x.value - turns[0] * count, turns[1] == turns[2]
    low, high = (
        np.where(together, value - radius, span[0]),
        np.where(together, value + radius, span[1]),
    )
    return _from_ends(value, low, high, x.but(likely=np.where(x.likely > 0.25, x.likely, 0)))


def _span(dtype: np.dtype[Any]) -> Span:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def bits_of(x: Tracked, real: np.dtype[Any], whole: np.dtype[Any], p: Precision) -> Tracked:
    """Reals of one sign are in the order of their bits. Those of NaN may be any."""

    def bits(values: Array) -> Array:
        return np.asarray(values, np.float64).astype(real).view(whole).astype(np.int64)

    least, most = _span(whole)
    if real.name == "float8_e8m0fnu":
        ends = [np.maximum(x.value + step, 2.0**-127) for step in (-x.reach, x.reach)]
    else:
        ends = [np.where(x.reach > 0, x.value + step, x.value) for step in (-x.reach, x.reach)]
    first, last = map(bits, ends)
    lost = np.isnan(
        [bits_.astype(whole).view(real).astype(np.float64) for bits_ in (first, last)]
    ).any(0)
    lost = lost | (np.signbit(ends[0]) != np.signbit(ends[1])) | np.isinf(x.likely)
    low = np.where(lost, least, np.minimum(first, last))
    high = np.where(lost, most, np.maximum(first, last))
    are_adjacent = high - low == 1
    if real.name in ("float8_e4m3fn", "float8_e5m2"):  # What rounds to 0 may have either sign.
        is_zero = (x.value == 0) & (x.reach == 0)
        minus = int(bits(np.array(-0.0)))
        low, high = np.where(is_zero, min(minus, 0), low), np.where(is_zero, max(minus, 0), high)
        are_adjacent = are_adjacent | is_zero
    doubt = x.but(p=p, likely=np.where(np.isinf(x.likely), np.inf, 1))
    return one_of_two(_from_ends(bits(x.value), low, high, doubt), low, high, are_adjacent)


def real_of(x: Tracked, whole: np.dtype[Any], real: np.dtype[Any], p: Precision) -> Tracked:
    """From its bits."""

    def number(bits: Array) -> Array:
        return np.asarray(bits).astype(np.int64).astype(whole).view(real).astype(np.float64)

    value, (low, high) = number(x.value).astype(p.work), _ends(x, _span(whole))
    first, last = number(low), number(high)
    is_open = low < high
    lost = is_open & ((np.signbit(first) != np.signbit(last)) | ~np.isfinite(first + last))
    radius = np.where(is_open & ~lost, np.maximum(abs(first - value), abs(last - value)), 0)
    found = unrounded(value, radius, np.where(x.likely > 0, radius, 0), [x.but(p=p)])
    return unknown(found, lost | np.isinf(x.likely))
