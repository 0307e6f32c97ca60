"""Makes a failing case smaller and plainer.

It works on the arrays themselves. Hypothesis could only shrink the recipe that they were expanded
from, and a case that a user brings has no recipe.
"""

import functools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.variant import Variant
from reference.numerics import Array

_BY_ELEMENT = 48
# Small integers, and the first that a narrower type does not hold.
_TELLING = (1, 2, 3, 7, 100, 2**24 + 1, 2**31, 2**32, 2**53 + 1)


def shrunk(
    case: Case, variant: Variant, still_fails: Callable[[Case], bool], seconds: float
) -> Case:
    deadline, tried = time.monotonic() + seconds, {case.digest()}
    least = complexity(case)

    def improves(candidate: Case) -> bool:
        nonlocal case, least
        if time.monotonic() > deadline or (digest := candidate.digest()) in tried:
            return False
        tried.add(digest)
        if (new := complexity(candidate)) < least and still_fails(candidate):
            case, least = candidate, new
        return case is candidate

    before = None
    while case is not before and time.monotonic() < deadline:
        before = case
        while any(map(improves, _smaller(case, variant))):
            pass
        for name, array in case.inputs.items():
            any(map(improves, _plainer(case, name)))
            for at in range(array.size) if array.size <= _BY_ELEMENT else ():
                any(map(improves, _plainer_at(case, name, at)))
    return case


def shrunk_across_variants(
    case: Case, variant: Variant, fails_as: Callable[[Variant, Case], bool], seconds: float
) -> Case:
    """Also tries the op's cuts that need another program, such as one group of a norm.

    The clock does not stop these, since a build may take longer than all the rest.
    """
    case = shrunk(case, variant, functools.partial(fails_as, variant), seconds)
    for cut in case.smaller() if seconds and not case.static else ():
        if _fits(cut, variant):
            continue
        other = replace(cut.variant(), snippet=variant.snippet)
        if fails_as(other, cut):
            return shrunk(cut, other, functools.partial(fails_as, other), seconds)
    return case


def _fits(case: Case, variant: Variant) -> bool:
    return variant.accepts({name: array.shape for name, array in case.inputs.items()})


def complexity(case: Case) -> tuple[int, int, int, float]:
    """Fewer elements first, then a plain layout, then fewer digits."""
    values = [x for array in case.inputs.values() for x in widened(array).ravel()[:256].tolist()]
    axes = sum(sum(array.shape) for array in case.inputs.values())
    ugliness = _length if case.op.of_integers else _ugliness
    return case.size, axes, len(case.layouts), sum(map(ugliness, values))


def _length(value: int) -> float:
    return math.log2(abs(value) + 1) + (value < 0) / 2


def _ugliness(value: float | complex) -> float:
    if isinstance(value, complex):
        return _ugliness(value.real) + _ugliness(value.imag)
    if not math.isfinite(value):
        return 50
    if value == 0:
        return 0.5 * (math.copysign(1, value) < 0)
    digits = len(f"{abs(value):.5e}"[:7].rstrip("0").replace(".", ""))
    return digits + (value < 0) / 2 + abs(math.log2(abs(value))) / 8


def _smaller(case: Case, variant: Variant) -> Iterator[Case]:
    for name in case.layouts:
        yield replace(case, layouts={k: v for k, v in case.layouts.items() if k != name})
    if case.static:
        return
    yield from (cut for cut in case.smaller() if _fits(cut, variant))
    for axis, size in sorted(case.sizes(variant).items(), key=lambda item: -item[1]):
        for keep in _subsets(size):
            yield case.with_inputs(
                **{
                    tensor.name: _taken(
                        case.inputs[tensor.name], keep, [each == axis for each in tensor.axes]
                    )
                    for tensor in variant.inputs
                    if axis in tensor.axes
                }
            )


def _taken(array: Array, keep: Array, along: list[bool]) -> Array:
    for axis in np.flatnonzero(along):
        array = np.take(array, keep, axis)
    return array


def _subsets(size: int) -> Iterator[Array]:
    """Which positions of an axis to keep: the fewest first, and never none."""
    every = np.arange(size)
    if size < 2:
        return
    if size <= 8:
        yield from (every[i : i + 1] for i in range(size))
    cut = size // 2
    while cut:
        yield every[:-cut]
        yield every[cut:]
        if size // cut <= 16:
            yield from (np.delete(every, slice(at, at + cut)) for at in range(cut, size - cut, cut))
        cut //= 2


def _plainer(case: Case, name: str) -> Iterator[Case]:
    array = case.inputs[name]
    # numpy rounds no booleans.
    values = array.astype(np.uint8) if array.dtype == bool else widened(array)
    with np.errstate(all="ignore"):
        options = (
            np.zeros_like(values),
            np.ones_like(values),
            np.round(values),
            np.round(values, 1),
        )
    for plain in options:
        yield case.with_inputs(**{name: rounded(plain, array.dtype.name)})


def _plainer_at(case: Case, name: str, at: int) -> Iterator[Case]:
    array = case.inputs[name]
    values = np.array(widened(array))
    for plain in _plainer_values(values.flat[at], case.op.of_integers):
        values.flat[at] = plain
        yield case.with_inputs(**{name: rounded(values, array.dtype.name)})


def _plainer_values(element: Any, of_integers: bool) -> list[float]:
    if element.dtype.kind == "c":
        return [0, 1]
    if not is_float(element.dtype):
        whole = int(element)
        sizes = [size for size in _TELLING if size <= abs(whole)] * of_integers
        return [0, 1, *(size if whole > 0 else -size for size in sizes), whole // 2]
    value = float(element)
    near = [float(f"{value:.{digits}g}") for digits in (1, 2, 3)]
    return [0, 1, *(math.copysign(size, value) for size in (1, 0.5, 2, 20, 100, 1000)), *near]
