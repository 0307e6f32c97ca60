"""What an op's strategy draws with. Subclasses say where the choices come from."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from conformance.core.variant import Variant
from conformance.inputs import regimes
from conformance.inputs.regimes import Regime
from reference.numerics import Array, Precision

T = TypeVar("T")

SMALL = (2, 3, 1, 4, 2, 3, 5)
VECTOR = (7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 127, 129, 257)
_EXTENTS = ("small",) * 9 + ("vector",) * 5 + ("single",) * 2 + ("empty",)
_PERIOD = 1021  # Long arrays repeat with this prime period: quick to make and small to store.


class Draw(ABC):
    """Choices for one case. Wherever options are listed, the first is the plainest.

    A case has a `mood`. In a tame one every input is ordinary, so that a fault in plain arithmetic
    is not hidden by an extreme value; in a mixed one a single input is extreme.
    """

    def __init__(self, variant: Variant) -> None:
        self.variant, self.attrs = variant, variant.attrs
        self.format = Precision.of(variant.dtype).storage
        self._axes = {tensor.name: tensor.axes for tensor in variant.inputs}
        self.kinds: set[str] = set()
        self.sizes: dict[str, int] = dict(variant.static or {})
        self.mood = self.choice(("tame", "mixed", "mixed", "wild", "tame", "mixed", "mixed"))
        self._extreme: str | None = None

    @abstractmethod
    def choice(self, options: Sequence[T]) -> T:
        """One of `options`, which must be hashable."""

    @abstractmethod
    def integer(self, low: int, high: int) -> int:
        """Both ends included."""

    @property
    @abstractmethod
    def rng(self) -> np.random.Generator:
        """For bulk values: hypothesis draws its seed, and numpy expands it."""

    def one_in(self, odds: int) -> bool:
        return self.choice((False,) * (odds - 1) + (True,))

    def note(self, kind: str) -> None:
        """Count this case under an input kind."""
        self.kinds.add(kind)

    def has(self, name: str) -> bool:
        return name in self._axes

    def axes(self, name: str) -> list[str]:
        """The dynamic axes of an input."""
        return [axis for axis in self.every_axis(name) if isinstance(axis, str)]

    def size(self, axis: str, options: Sequence[int] = SMALL, at_least: int = 0) -> int:
        """The size of an axis, drawn now unless it is already settled. Only a static one is never raised."""
        if axis not in self.sizes:
            self.sizes[axis] = self.choice(options)
        if axis not in (self.variant.static or ()):
            self.sizes[axis] = max(self.sizes[axis], at_least)
        return self.sizes[axis]

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple([a if isinstance(a, int) else self.size(a) for a in self._axes[name]])

    def spread(self, axes: Sequence[str], empty: bool = True) -> None:
        """Settle these axes: all small, all 1, one of them empty, or one near a vector width."""
        axes = [axis for axis in axes if axis not in self.sizes]
        extent = self.choice(_EXTENTS)
        if not axes or extent == "small" or (extent == "empty" and not empty):
            return
        if extent == "single":
            self.sizes.update(dict.fromkeys(axes, 1))
        elif extent == "empty":
            self.sizes[self.choice(tuple(axes))] = 0
        else:
            self.size(self.choice((axes[-1], *axes)), VECTOR)
            self.note("lengths around vector widths")

    def long(self, axes: Sequence[str], reduced: bool = True, most: int | None = None) -> bool:
        """Now and then, settle these axes so that they hold thousands of elements.

        Where they are `reduced`, also more than float16's largest number.
        """
        if not axes or any(axis in self.sizes for axis in axes) or not self.one_in(16):
            return False
        count = self.choice((2049, 4099, 65_541, 4099) if reduced else (1025, 2049))
        self.lengthen(axes, min(count, most or count) + self.integer(0, 64))
        self.note("long reductions" if reduced else "long inputs")
        return True

    def lengthen(self, axes: Sequence[str], count: int) -> None:
        longest = self.choice(tuple(axes))
        others = math.prod(self.size(axis, (1, 2, 4)) for axis in axes if axis != longest)
        self.size(longest, (-(-count // others),))
        self.mood = "tame"

    def reals(
        self,
        name: str,
        extreme: Sequence[Regime] = regimes.EVERYTHING,
        tame: Sequence[Regime] = regimes.TAME,
    ) -> Array:
        """Float64 values in the shape of an input, from `extreme` if the mood makes it so."""
        return self.values(self.shape(name), extreme if self.is_extreme(name) else tame)

    def is_extreme(self, name: str) -> bool:
        if self.mood == "mixed" and self._extreme is None:
            names = [t.name for t in self.variant.inputs if t.dtype == self.variant.dtype]
            # The input that the op is about gets half of the turns.
            main = self.variant.op.main_input
            self._extreme = self.choice((main,) * max(len(names) - 2, 0) + tuple(names))
        return self.mood == "wild" or (self.mood == "mixed" and name == self._extreme)

    def values(self, shape: tuple[int, ...], options: Sequence[Regime]) -> Array:
        count = math.prod(shape)
        if not count:
            return np.zeros(shape)
        regime = self.choice(options)
        self.note(regime.kind)
        values = regime.values(self.rng, min(count, _PERIOD), self.format)
        return regimes.repeated(values, shape)

    def every_axis(self, name: str) -> tuple[str | int, ...]:
        return self._axes[name]


class Dealer:
    """Seeded choices, dealt from a shuffled deck for each set of options.

    Every option comes up once before any comes twice, so a short run still meets the rare ones.
    """

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self._decks: dict[Any, list[int]] = {}

    def deal(self, options: Sequence[T]) -> T:
        if not (deck := self._decks.get(options)):
            deck = self._decks[options] = list(range(len(options)))
            self.rng.shuffle(deck)
        return options[deck.pop()]


class DealtDraw(Draw):
    def __init__(self, variant: Variant, dealer: Dealer) -> None:
        self._dealer = dealer
        super().__init__(variant)

    def choice(self, options: Sequence[T]) -> T:
        return self._dealer.deal(tuple(options))

    def integer(self, low: int, high: int) -> int:
        return low + int(self.rng.random() * (high - low + 1))

    @property
    def rng(self) -> np.random.Generator:
        return self._dealer.rng


class PlainDraw(Draw):
    """The example that a program is exported with: ordinary values, and axes of distinct sizes
    above 1, so that an exporter neither specialises an axis nor takes two for one.
    """

    def __init__(self, variant: Variant, sizes: Sequence[int] = range(2, 64)) -> None:
        self._rng, self._free = np.random.default_rng(0), sizes
        super().__init__(variant)

    def choice(self, options: Sequence[T]) -> T:
        return options[0]

    def integer(self, low: int, high: int) -> int:
        return low

    @property
    def rng(self) -> np.random.Generator:
        return self._rng

    def size(self, axis: str, options: Sequence[int] = SMALL, at_least: int = 0) -> int:
        free = (size for size in self._free if size >= at_least and size not in self.sizes.values())
        return super().size(axis, (next(free, at_least),), at_least)


class HugeDraw(DealtDraw):
    """Reductions past 2²⁴ terms, where a float32 accumulator stops counting."""

    def long(self, axes: Sequence[str], reduced: bool = True, most: int | None = None) -> bool:
        if reduced and axes:
            self.lengthen(axes, 2**24 + 2**20)
            self.note("reductions past 2^24 terms")
        return reduced and bool(axes)
