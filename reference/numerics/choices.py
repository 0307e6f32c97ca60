"""The few values that rounding leaves an element to choose from, such as the two codes beside a tie.

An interval around a code reaches as far to the wrong side as to the right one, and one around a byte of two
codes forgets the lower code. So such elements are listed as well, as long as they have few ways to go.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from reference.numerics.answers import Bounded
from reference.numerics.precision import Array, Precision
from reference.numerics.quick import in_shape, record
from reference.numerics.tracked import Tracked

MOST_WAYS = 16


@dataclass(frozen=True)
class Choices:
    """Each element has one of the `rows` of the `table`, or −1 if it is not listed. A row holds the ways
    that it may go, each as a value, a radius and a likely error. Ways repeat to fill a row.
    """

    rows: Array
    table: Array

    @staticmethod
    def of(where: Array, ways: Tracked) -> "Choices":
        """`ways` has a row for each element `where` says. One with too many, or no bound, is left out."""
        table = _stacked(ways)
        table = np.take_along_axis(table, np.lexsort(np.moveaxis(table, -1, 0))[..., None], 1)
        is_new = np.ones(ways.shape, bool)
        is_new[:, 1:] = (table[:, 1:] != table[:, :-1]).any(-1)
        counts = is_new.sum(1)
        kept = (counts <= MOST_WAYS) & np.isfinite(table).all((1, 2))
        new_first = np.argsort(~is_new[kept], 1, kind="stable")[:, : counts[kept].max(initial=1)]
        rows = np.full(np.shape(where), -1)
        rows[where] = np.where(kept, np.cumsum(kept) - 1, -1)
        return Choices(rows, np.take_along_axis(table[kept], new_first[..., None], 1))

    def ways(self, p: Precision, rows: Array) -> Tracked:
        value, radius, likely = np.moveaxis(self.table[rows], -1, 0)
        return Tracked(value, p, radius, likely)

    def over(self, other: "Choices | None") -> "Choices":
        """With the other's for the elements that these leave out."""
        if other is None:
            return self
        (own, others), table = in_one_table([self, other])
        return Choices(np.where(own >= 0, own, others), table)


@record
class Listed(Tracked):
    """Like `stated`, the choices hold only until a further step is taken."""

    _: KW_ONLY
    choices: Choices


def _stacked(x: Tracked) -> Array:
    return np.stack([in_shape(each, x.shape) for each in (x.value, x.radius, x.likely)], -1)


def _filled(table: Array, count: int) -> Array:
    return table[:, np.arange(count) % table.shape[1]]


def in_one_table(every: Sequence[Choices]) -> tuple[list[Array], Array]:
    """The rows of each."""
    count = max(each.table.shape[1] for each in every)
    starts = np.cumsum([0, *(len(each.table) for each in every)])
    rows = [np.where(a.rows < 0, -1, a.rows + at) for a, at in zip(every, starts, strict=False)]
    return rows, np.concatenate([_filled(each.table, count) for each in every])


def listed(found: Tracked, choices: Choices) -> Tracked:
    """Its errors reach no further than its ways do."""
    if not (at := choices.rows >= 0).any():
        return found
    ways = choices.ways(found.p, choices.rows[at])
    gap = np.abs(ways.value - found.value[at][:, None])
    radius, likely = (
        np.array(in_shape(each, found.shape), found.p.work) for each in (found.radius, found.likely)
    )
    radius[at] = np.fmin(radius[at], (gap + ways.radius).max(1))
    likely[at] = np.fmin(likely[at], (gap + ways.likely).max(1))
    own = (found.value, found.p, radius, likely, found.sources, found.draws, found.addends)
    return Listed(*own, choices=choices)


def one_of_two(found: Tracked, low: Array, high: Array, are_adjacent: Array) -> Tracked:
    """Of codes that lie from `low` to `high`."""
    where = np.asarray(are_adjacent & (low < high) & np.isfinite(found.likely))
    if not where.any():
        return found
    ends = np.stack([np.asarray(end)[where] for end in (low, high)], -1)
    return listed(found, Choices.of(where, Tracked.exact(found.p, ends)))


def ways_of(
    x: Tracked, choices: Choices | None, where: Array, span: tuple[int, int] | None = None
) -> Tracked:
    """A row for each element `where` says. One that is not listed is its own only way, unless it is a whole
    number within this `span`, and its interval holds few enough.
    """
    table = _stacked(x.moved(lambda array: np.broadcast_to(array, where.shape)[where]))[:, None]
    rows = np.full(len(table), -1) if not choices else in_shape(choices.rows, where.shape)[where]
    if span:
        table = _counted_out(table[:, 0], rows < 0, span)
    if choices:
        table = _filled(table, count := max(table.shape[1], choices.table.shape[1]))
        table[rows >= 0] = _filled(choices.table[rows[rows >= 0]], count)
    value, radius, likely = np.moveaxis(table, -1, 0)
    return x.but(value=value, radius=radius, likely=likely, addends=None)


def _counted_out(elements: Array, wanted: Array, span: tuple[int, int]) -> Array:
    value, radius, likely = elements.T
    low, high = np.maximum(value - radius, span[0]), np.minimum(value + radius, span[1])
    few = wanted & (low <= high) & (high - low < MOST_WAYS) & np.isfinite(likely)
    steps = np.arange(int((high - low)[few].max(initial=0)) + 1)
    table = _filled(elements[:, None], len(steps))
    table[few] = 0
    table[few, :, 0] = np.minimum(low[few, None] + steps, high[few, None])
    return table


def among(answer: Bounded, choices: Choices, p: Precision) -> Bounded:
    """A listed element must go one of its ways. Its bound still says how much is open."""
    if not (at := choices.rows >= 0).any():
        return answer
    ways = choices.ways(p, choices.rows[at])

    def way(number: int) -> Bounded:
        value, bound = np.array(answer.value), np.full(at.shape, -1.0)
        radius = ways.radius[:, number]
        value[at], bound[at] = ways.value[:, number], radius + p.tiny * (radius > 0)
        return Bounded(value, answer.scale, bound)

    # The other elements have their bound, and past 2⁵³ float64 would misplace their ends.
    slack = 2 * answer.bound + 4 * p.u * answer.scale
    low, high = answer.value - slack, answer.value + slack
    return replace(
        answer,
        ends=(np.where(at, np.inf, low), np.where(at, -np.inf, high)),
        alternatives=lambda: map(way, range(ways.shape[1])),
        leeway="rounding may go either way near a tie",
    )
