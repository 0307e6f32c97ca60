"""Cases that take each axis in turn past the sizes at which kernels change their method."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.random import Generator

from conformance.core.case import Case
from conformance.core.seeds import seed_for
from conformance.core.variant import Variant, axis_names
from conformance.inputs import regimes
from conformance.inputs.build import drawn_case
from conformance.inputs.draw import Dealer, DealtDraw
from conformance.inputs.regimes import Regime
from reference.numerics import Array, Format

# Whole blocks, blocks with a tail, and lengths past what 8 bits, float16 and 16 bits can count.
_LENGTHS = (64, 128, 131, 256, 301, 1024, 1103, 4099, 70_001)
_MOST_ELEMENTS = 250_000
_TILE_ELEMENTS = 6000
_FEWEST_CASES = 20


def _round_numbers(rng: Generator, n: int, form: Format) -> Array:
    """Quarters up to 32 and whole numbers up to 128, where a kernel may put a branch."""
    return np.resize(rng.permutation(np.union1d(*np.outer((0.25, 1), range(-128, 129)))), n)


def _evenly(rng: Generator, n: int, form: Format) -> Array:
    return rng.uniform(-1, 1, n) * regimes.pick(rng, [4.0, 16.0, 40.0, 120.0], n)


_DENSE = (
    Regime("exact boundaries", _round_numbers),
    Regime("saturation bands", _evenly),
    regimes.moderate,
)


class _StretchedDraw(DealtDraw):
    """Its extreme inputs cover the middle of the real line densely, so no narrow band is missed."""

    def __init__(self, variant: Variant, dealer: Dealer, sizes: Mapping[str, int]) -> None:
        super().__init__(variant, dealer)
        self.sizes.update(sizes)
        self.mood = self.choice(("tame", "mixed"))
        self.note("long inputs")

    def reals(
        self,
        name: str,
        extreme: Sequence[Regime] = regimes.EVERYTHING,
        tame: Sequence[Regime] = regimes.TAME,
    ) -> Array:
        """Now and then one late element towers over the rest, so that missing it shows."""
        values = super().reals(name, extreme, tame)
        if regimes.saturating in extreme and values.size and self.one_in(3):
            values.flat[-1] = 1000
        return values

    def values(self, shape: tuple[int, ...], options: Sequence[Regime]) -> Array:
        return super().values(shape, _DENSE if regimes.saturating in options else options)


def stretched_cases(variant: Variant, run_seed: int) -> Iterator[Case]:
    dealer, seen = Dealer(seed_for(run_seed, f"{variant.id}-stretched")), set[int]()
    axes = axis_names(variant.inputs)
    fixed = max(math.prod(a for a in t.axes if isinstance(a, int)) for t in variant.inputs)
    longest = dict.fromkeys(axes, _MOST_ELEMENTS // fixed) | dict(variant.op.longest)
    # Few axes make few cases, so those up to a few hundred elements long are drawn again.
    again = [length for length in _LENGTHS * 3 if length < 1000]
    again = again[: max(_FEWEST_CASES // len(axes) - len(_LENGTHS), 0)]
    every = [
        {axis: dealer.deal(_beside(length)) for axis in axes} | {long: length}
        for long in axes
        for length in [*sorted({min(length, longest[long]) for length in _LENGTHS}), *again]
    ]
    # Tiles: every axis is fairly long at once.
    side = min(round((_TILE_ELEMENTS / fixed) ** (1 / len(axes))), 70)
    every += [{axis: side + dealer.deal((0, 1, 3)) for axis in axes} for _ in range(2)]
    for sizes in every:
        case = drawn_case(_StretchedDraw(variant, dealer, sizes))
        if (fingerprint := case.operands.fingerprint()) not in seen:
            seen.add(fingerprint)
            yield case


def _beside(length: int) -> tuple[int, ...]:
    """The sizes that the other axes take."""
    return (2, 3, 1) if length < 1000 else (1, 2) if length < 10_000 else (1,)
