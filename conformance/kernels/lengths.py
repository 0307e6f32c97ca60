"""The lengths that a caller allows an axis to take."""

import bisect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from conformance.core.op import Sizes

Allowed = Mapping[str, Sequence[int]]  # In rising order. An axis that is left out may take any.


def is_whole_number(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def lengths_allowed(sizes: Any, own: Sizes) -> Allowed:
    """`own` are the examples' lengths."""
    if sizes is not None and not isinstance(sizes, Mapping):
        raise ValueError(
            f'sizes takes a dict such as {{"k": range(16, 4097, 16)}}, not {type(sizes).__name__}'
        )
    found = {}
    for axis, given in (sizes or {}).items():
        if axis not in own:
            named = f"only {', '.join(own)}" if own else "none"
            raise ValueError(f"sizes: {axis!r} is not an axis; axes names {named}")
        found[axis] = _rising(axis, given)
        if own[axis] not in found[axis]:
            raise ValueError(
                f"sizes: {axis!r} is {own[axis]} in the examples, which is not among its lengths"
            )
    return found


def _rising(axis: str, given: Any) -> Sequence[int]:
    found: Sequence[int] = ()
    if isinstance(given, range):  # It may be too long to list.
        found = given if given.step > 0 else given[::-1]
    else:
        each = given.tolist() if hasattr(given, "tolist") else given
        each = list(each) if isinstance(each, Iterable) else [each]
        found = sorted({*map(int, each)}) if all(map(is_whole_number, each)) else ()
    if not found or found[0] < 0:
        raise ValueError(
            f"sizes: {axis!r} takes a range or a list of whole numbers from 0 up, not {given!r}"
        )
    return found


def nearest(lengths: Sequence[int], length: int) -> int:
    """It is 0 only if that is asked for, or there is no other."""
    at = bisect.bisect_left(lengths, length)
    return min(lengths[max(at - 1, 0) : at + 1], key=lambda n: (length and not n, abs(n - length)))


def snapped(allowed: Allowed, sizes: Sizes) -> dict[str, int]:
    return {a: nearest(allowed[a], n) if a in allowed else n for a, n in sizes.items()}


def is_fixed(allowed: Allowed, axis: str) -> bool:
    return axis in allowed and len({*allowed[axis][:3]} - {0}) < 2
