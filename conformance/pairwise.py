"""Small sets of combinations that still meet every pair of values."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from typing import TypeVar

T = TypeVar("T")


def cover(candidates: Sequence[tuple[T, frozenset[Hashable]]]) -> list[T]:
    """Greedily picks candidates until everything that any of them meets is met."""
    wanted = set().union(*(meets for _, meets in candidates))
    chosen = []
    while wanted:
        best, meets = max(candidates, key=lambda candidate: len(candidate[1] & wanted))
        chosen.append(best)
        wanted -= meets
    return chosen


@functools.cache
def rows(levels: tuple[int, ...], strength: int, turn: int = 0) -> Sequence[tuple[int, ...]]:
    """Rows of level numbers that meet every value (strength 1) or every pair (strength 2).

    `turn` rotates the factors against each other, so that two calls give different rows.
    """
    orders = [
        [(v + turn * (i + 1)) % count for v in range(count)] for i, count in enumerate(levels)
    ]
    size = min(strength, len(levels))
    return cover(
        [
            (row, frozenset(itertools.combinations(enumerate(row), size)))
            for row in itertools.product(*orders)
        ]
    )
