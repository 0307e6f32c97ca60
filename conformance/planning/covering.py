"""Small sets of combinations that still meet every pair of values."""

import functools
import heapq
import itertools
from collections.abc import Hashable, Sequence
from typing import TypeVar

T = TypeVar("T")
Row = tuple[int, ...]

_MOST_STEPS = 200


def cover(candidates: Sequence[tuple[T, frozenset[Hashable]]]) -> list[T]:
    """Greedily picks candidates until everything that any of them meets is met."""
    wanted = set().union(*(meets for _, meets in candidates))
    chosen = []
    while wanted:
        best, meets = max(candidates, key=lambda candidate: len(candidate[1] & wanted))
        chosen.append(best)
        wanted -= meets
    return chosen


def rows(levels: tuple[int, ...], strength: int, turn: int = 0) -> list[Row]:
    """Rows of level numbers that meet every value (strength 1) or every pair (strength 2).

    `turn` rotates the factors against each other, so that two calls give different rows.
    """
    return [
        tuple((v + turn * (i + 1)) % levels[i] for i, v in enumerate(row))
        for row in _rows(levels, min(strength, len(levels)))
    ]


@functools.cache
def _rows(levels: tuple[int, ...], strength: int) -> list[Row]:
    groups = list(itertools.combinations(range(len(levels)), strength))
    wanted = {
        (g, values) for g in groups for values in itertools.product(*(range(levels[i]) for i in g))
    }
    found = []
    while wanted:
        found.append(row := _best_row(levels, groups, wanted))
        wanted -= {(group, tuple(row[i] for i in group)) for group in groups}
    return found


def _best_row(levels: Row, groups: Sequence[Row], wanted: set[tuple[Row, Row]]) -> Row:
    """The first row that meets the most, by a best-first search that turns greedy if it drags on."""
    within_reach = {(g, values[:n]) for g, values in wanted for n in range(len(g) + 1)}
    queue: list[tuple[int, Row]] = [(0, ())]
    steps = itertools.count()
    while len(row := heapq.heappop(queue)[1]) < len(levels):
        if next(steps) > _MOST_STEPS:
            queue.clear()
        for longer in ((*row, value) for value in range(levels[len(row)])):
            starts = ((g, tuple(longer[i] for i in g if i < len(longer))) for g in groups)
            heapq.heappush(queue, (-sum(start in within_reach for start in starts), longer))
    return row
