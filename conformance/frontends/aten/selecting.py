"""A formula whose shapes depend on a mask that is near a tie, as a loop over a router's experts does.

It is evaluated with such elements of its masks as they truly are, reversed, all set and all clear. What comes
out the same each time does not depend on them, and is judged.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from conformance.frontends.aten.tensors import Undecided
from reference.numerics import Answer, Array, Bounded

Leaning = Callable[[Array], Array]  # From a mask's true values to those that it takes near a tie.
OTHER_LEANINGS: tuple[Leaning, ...] = (np.logical_not, np.ones_like, np.zeros_like)
UNDECIDED = "the elements that the formula selects depend on rounding here"
_NOISE = 1 / 1024  # Of a bound. The reference's own sums differ by far less with their shapes.


def whichever_way(first: Sequence[Answer], second: Sequence[Answer]) -> tuple[Answer, ...]:
    if [np.shape(each.value) for each in first] != [np.shape(each.value) for each in second]:
        raise Undecided(UNDECIDED)
    return tuple(map(_in_both, first, second))


@np.errstate(all="ignore")
def _in_both(first: Answer, second: Answer) -> Bounded:
    if not (isinstance(first, Bounded) and isinstance(second, Bounded)):
        raise Undecided(UNDECIDED)
    a, b = first.value, second.value
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    if a.dtype.kind == "f":
        is_same |= np.abs(a - b) <= _NOISE * np.minimum(first.bound, second.bound)

    def wider(own: Array, other: Array) -> Array:
        # Two sampled bounds differ by chance.
        both = np.where(other > 4 * own, other, own) if first.is_sampled else np.maximum(own, other)
        return np.where(is_same, both, np.inf)

    bound = wider(first.bound, second.bound)
    if 2 * np.count_nonzero(np.isinf(bound)) > bound.size:
        raise Undecided(UNDECIDED)
    has_likely = first.likely is not None and second.likely is not None
    return replace(
        first,
        value=np.where(is_same | np.isfinite(a), a, 0),
        bound=bound,
        likely=wider(first.likely, second.likely) if has_likely else None,  # type: ignore[arg-type]
        overflows=first.overflows | second.overflows | (~is_same & ~np.isfinite(a + b)),
        ends=None,
    )
