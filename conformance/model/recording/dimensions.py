"""The sizes that a model's dynamic shapes leave open, and the choice of those at which to check it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from reports.text.wording import some

UNBOUNDED = sys.maxsize
_FAR = 600  # Past the lengths at which models commonly change their way, such as 512.
_MOST_PAIRED = 6


@dataclass(frozen=True)
class Dimension:
    """One size that may vary, as the example has it. One that `is_auto` may be fixed by the exporter."""

    name: str
    size: int
    least: int = 1
    most: int = UNBOUNDED
    is_named: bool = True
    is_auto: bool = False


@dataclass(frozen=True)
class DynamicAxis:
    """Its length is so many `times` its dimension, `plus` some. `code` is what torch.export is given."""

    tensor: str
    axis: int
    dimension: str
    code: str
    times: int = 1
    plus: int = 0


@dataclass(frozen=True)
class Resizing:
    """The dimensions that differ from the example's. If it `counts_on`, so do inputs such as positions."""

    sizes: tuple[tuple[str, int], ...]
    counts_on: bool = True

    @property
    def label(self) -> str:
        return some((f"{name}={size}" for name, size in self.sizes), 4)

    @property
    def dimensions(self) -> set[str]:
        return {name for name, _ in self.sizes}


Sizes = dict[str, int]
Trial = Callable[[Sizes], Resizing | None]  # None if the model itself does not run at those.


def chosen(dimensions: Sequence[Dimension], trial: Trial, is_small: bool) -> list[Resizing]:
    """Each dimension by itself at its least, at an odd and at a larger size, and then all at once."""
    kinds = [_least, _odd, _larger, *[_far] * is_small]
    by_kind = {kind: [*_each_moved(dimensions, kind, trial)] for kind in kinds}
    together = [
        trial({name: size for each in by_kind[kind] for name, size in each.sizes})
        for kind in (_odd, _least)
        if len(by_kind[kind]) > 1
    ]
    alone = [each for found in by_kind.values() for each in found]
    return list(dict.fromkeys(filter(None, [*alone, *together])))


def _each_moved(
    dimensions: Sequence[Dimension], kind: Callable[[Dimension], list[int]], trial: Trial
) -> Iterator[Resizing]:
    moved: set[str] = set()
    for each in dimensions:
        sizes = dict.fromkeys(n for n in kind(each) if _allows(each, n))
        ways = (way for size in sizes for way in _with_companions(each, size, dimensions))
        if each.name not in moved and (found := next(filter(None, map(trial, ways)), None)):
            moved |= found.dimensions
            yield found


def _with_companions(moved: Dimension, size: int, every: Sequence[Dimension]) -> Iterator[Sizes]:
    """A model may tie a dimension to others: as their equal, or as a cache's length to its mask's."""
    alone, step = {moved.name: size}, size - moved.size
    others = [d for d in every if d is not moved and _allows(d, d.size + step)]
    equals = {d.name: size for d in others if d.size == moved.size}
    if size > 1 or moved.is_named or not equals:  # A 1 would hide such a tie, by broadcasting.
        yield alone
    if equals:
        yield alone | equals
    lengths = dict.fromkeys(d.size for d in others if d.size != moved.size)
    for length in list(lengths)[:_MOST_PAIRED]:
        yield alone | equals | {d.name: length + step for d in others if d.size == length}


def _allows(dimension: Dimension, size: int) -> bool:
    return dimension.least <= size <= dimension.most and size != dimension.size


# Each gives the sizes of its kind, the best first.
def _least(each: Dimension) -> list[int]:
    sizes = [each.least, each.least + 1, each.size // 4, each.size // 2, each.size - 1]
    return sorted(size for size in sizes if size < each.size)


def _odd(each: Dimension) -> list[int]:
    below, above = (each.size - 2) | 1, (each.size + 1) | 1
    return [size for size in (below, above, above + 2) if size > max(each.least, 1)]


def _larger(each: Dimension) -> list[int]:
    sizes = [max(2 * each.size, 4), each.size * 3 // 2, each.size + 2, each.size + 1]
    return [min(size, each.most) for size in sizes if size > each.size]


def _far(each: Dimension) -> list[int]:
    sizes = [each.most if each.most <= 2 * _FAR else _FAR, 8 * each.size]
    return [size for size in sizes if 2 * each.size < size <= 2 * _FAR]
