"""A formula whose shapes depend on a mask that is near a tie, as a loop over a router's experts does.

It is evaluated with such elements of its masks as they truly are, reversed, all set and all clear. What comes
out the same each time does not depend on them, and is judged.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.frontends.aten.tensors import Undecided
from reference.numerics import Answer, Array, Bounded

UNDECIDED = "the elements that the formula selects depend on rounding here"
_NOISE = 1 / 1024  # Of a bound. The reference's own sums differ by far less with their shapes.


@dataclass
class Masks:
    """`near_ties` marks such elements of each mask, which is known by its true values. `leaning` gives the
    values that they take. A loop that waits for a mask to clear may then not end, but for `most_work`.
    """

    near_ties: dict[tuple[tuple[int, ...], bytes], Array] = field(default_factory=dict)
    leaning: Callable[[Array], Array] | None = None
    sure: set[tuple[tuple[int, ...], bytes]] = field(default_factory=set)
    most_work: float = math.inf

    def settled(self, values: Array, is_open: Array, work: int) -> Array:
        """What the first evaluation found of a mask holds for the others, whose errors may be cruder."""
        key = values.shape, values.tobytes()
        if self.leaning is None:
            if np.any(is_open):
                self.near_ties[key] = self.near_ties.get(key, False) | is_open
            else:
                self.sure.add(key)
            return values
        if work > self.most_work:
            raise Undecided(UNDECIDED)
        is_open = self.near_ties.get(key, is_open & (key not in self.sure))
        return np.where(is_open, self.leaning(values), values)

    def other_ways(self, work: int) -> list["Masks"]:
        leanings = (np.logical_not, np.ones_like, np.zeros_like) if self.near_ties else ()
        return [replace(self, leaning=each, most_work=16 * work) for each in leanings]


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
        is_same |= np.abs(a - b) <= _NOISE * np.fmin(first.bound, second.bound)

    def wider(own: Array, other: Array) -> Array:
        # The other's is carried, and would undo what sampling has gained.
        both = np.where(own > 0, own, other) if first.is_sampled else np.maximum(own, other)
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
        overflows=first.overflows | (~is_same & ~np.isfinite(a + b)),
        ends=None,
    )
