"""How much of what a program was offered it took, for a user's module, which may decline any case."""

from collections import defaultdict
from dataclasses import dataclass, field

from conformance.core.variant import Variant
from conformance.search.judged import JudgedCase

_LEAST_SHARE = 1 / 10


@dataclass
class CaseLengths:
    """A number of cases, and the lengths that each named axis had in them."""

    count: int = 0
    lengths: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def add(self, sizes: dict[str, int]) -> None:
        self.count += 1
        for axis, size in sizes.items():
            self.lengths[axis].add(size)

    @property
    def varied(self) -> set[str]:
        return {axis for axis, lengths in self.lengths.items() if len(lengths) > 1}


@dataclass
class Uptake:
    """An empty input shows nothing of a kernel's arithmetic, so it is in neither count."""

    variant: Variant
    declined: int = 0
    offered: CaseLengths = field(default_factory=CaseLengths)
    taken: CaseLengths = field(default_factory=CaseLengths)

    def add(self, judged: JudgedCase) -> None:
        declined, sizes = judged.outcome.fault == "declined", judged.truth.case.sizes(self.variant)
        self.declined += declined
        if 0 not in sizes.values():
            self.offered.add(sizes)
            if not declined:
                self.taken.add(sizes)

    @property
    def is_narrow(self) -> bool:
        """Whether it declined nearly everything, or all but one length of an axis."""
        few = self.taken.count < _LEAST_SHARE * self.offered.count
        return few or self.taken.varied != self.offered.varied

    @property
    def is_broad(self) -> bool:
        """A program for scalars, or for one shape, is not, unless a user's op has no other."""
        if self.is_narrow or not self.taken.count:
            return False
        return bool(self.taken.varied or (self.variant.op.origin and not self.taken.lengths))
