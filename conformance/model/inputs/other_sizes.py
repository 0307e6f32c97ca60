"""Further sizes for the dynamic axes, at which a model is tried once it runs at the first."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from conformance.model.inputs.decoders import BATCH, NEW, PAST, TOTAL
from conformance.model.inputs.shapes import Sizing
from reports.format.grouping import grouped

Sizes = dict[str, int]  # By label.
_STRIDE = 32  # The most that networks commonly ask a side to be a multiple of.
# A size may take so many times the work of the first, or so many elements if that is more.
_MOST_GROWTH, _LEAST_WORK = 5, 20_000_000
# These keep multiples, squares and sums. The last ones meet a window's stride.
_STEPS: tuple[Callable[[int], int], ...] = (
    lambda size: size // 2,
    lambda size: size - _STRIDE,
    lambda size: 2 * size,
    lambda size: 4 * size,
    lambda size: size + _STRIDE,
    lambda size: size + 3,
    lambda size: size + 5,
)


@dataclass(frozen=True)
class OpenAxes:
    """The axes whose sizes nobody has fixed. `work` is that of one evaluation at the first sizes. A
    decoder may take only `one_token` at a time in a batch.
    """

    sizing: Sizing
    work: int
    one_token: bool = False

    @cached_property
    def places(self) -> dict[str, list[tuple[str, int]]]:
        """By label, but for those whose size follows from others."""
        sizing = self.sizing
        labelled = ((sizing.axes[name][at], (name, at)) for name, at in sizing.free)
        follows = {TOTAL, *sizing.formulas}
        for formula in sizing.formulas.keys() & sizing.settled.keys():
            follows |= {sizing.labels[term] for term in sizing.formulas[formula]}
        follows |= {PAST, NEW} if TOTAL in sizing.settled else set()
        follows |= {NEW} if sizing.sizes.get(NEW) == 1 else set()
        return grouped((a, at) for a, at in labelled if isinstance(a, str) and a not in follows)

    @cached_property
    def first(self) -> Sizes:
        return {label: self.sizing.sizes[label] for label in self.places}

    def is_leading(self, label: str) -> bool:
        return self.places[label][0][1] == 0

    def name(self, label: str) -> str:
        """As the model declares it."""
        return next((name for name, own in self.sizing.labels.items() if own == label), label)

    def at(self, sizes: Sizes) -> Sizing:
        settled = {**self.sizing.settled, **sizes}
        if self.one_token and settled.get(BATCH, 1) > 1 and NEW in self.places:
            settled[NEW] = 1
        return replace(self.sizing, settled=settled)

    def ladders(self, held: Collection[str] = ()) -> list[list[Sizes]]:
        """Odd, larger and 1. Of each, the first that the model takes is enough. Axes have sizes apart
        from each other, unless the model needs them alike. The `held` ones stay as they are.
        """
        ladders = [
            [self._apart(self._odd), self._alike(self._odd)],
            [
                self._apart(self._larger),
                self._alike(self._larger),
                {label: 2 * size for label, size in self.first.items()},
            ],
            [dict.fromkeys(self.first, 1)],
        ]
        return [
            self._affordable({a: n for a, n in sizes.items() if a not in held} for sizes in each)
            for each in ladders
        ]

    def groups(self) -> Iterator[list[str]]:
        """Axes that may have to change together, the largest groups first, and then each alone."""
        yield from grouped((self.is_leading(label), label) for label in self.places).values()
        yield from grouped((at[0][1], label) for label, at in self.places.items()).values()
        yield from ([label] for label in self.places)

    def ladder(self, labels: Collection[str]) -> list[Sizes]:
        """For these axes alone. A 1 would only hide a misfit, by broadcasting."""
        every = ({label: step(self.first[label]) for label in labels} for step in _STEPS)
        return self._affordable(each for each in every if min(each.values(), default=0) > 1)

    def _odd(self, label: str, turn: int) -> int:
        if self.is_leading(label):
            return 3 + 2 * turn
        return (self.first[label] // 2 | 1 if self.first[label] > _STRIDE else 7) + 2 * turn

    def _larger(self, label: str, turn: int) -> int:
        size = self.first[label]
        if self.is_leading(label) and not all(map(self.is_leading, self.first)):
            return size + 1 + 2 * turn
        return size + _STRIDE * (1 + turn) if size > _STRIDE else _STRIDE + 5 + 2 * turn

    def _apart(self, size: Callable[[str, int], int]) -> Sizes:
        kinds = grouped((self.is_leading(label), label) for label in self.first).values()
        # Past a few, they repeat, or a model with many unnamed axes would get huge ones.
        return {label: size(label, turn % 4) for each in kinds for turn, label in enumerate(each)}

    def _alike(self, size: Callable[[str, int], int]) -> Sizes:
        return {label: size(label, 0) for label in self.first}

    def _affordable(self, every: Iterable[Sizes]) -> list[Sizes]:
        most = max(_MOST_GROWTH, _LEAST_WORK / max(self.work, 1)) * _elements(self.sizing)
        changes = ({a: n for a, n in each.items() if n != self.first[a]} for each in every)
        return [each for each in changes if each and _elements(self.at(each)) <= most]


def _elements(sizing: Sizing) -> int:
    return sum(map(math.prod, sizing.shapes.values()))
