"""The cases of a user's op: hard inputs around its examples, on which its formula is defined."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.layouts import LAYOUTS, Operands, fits
from conformance.core.op import Sample, Sizes
from conformance.inputs import around
from conformance.inputs.draw import Draw
from conformance.kernels.costs import Costs
from conformance.kernels.ops import probing
from conformance.kernels.ops.definition import OpFormula
from reference.numerics import Array, Precision

Arrays = Mapping[str, Array]

_PLAIN_KINDS = ("the examples' values", "normal values", "positive values", "small values")
_LONG_EVERY, _OWN_EVERY = 16, 12
_MOST_MISSES = 4 * len(around.KINDS)  # In a row, after which there is taken to be nothing new.


@dataclass(frozen=True)
class Cases:
    """`examples` has them in each dtype of the op."""

    formula: OpFormula
    examples: Mapping[str, Arrays]
    costs: Costs

    @property
    def own_sizes(self) -> Sizes:
        return self.costs.own

    def plain(self, dtype: str, sizes: Sizes) -> Arrays | None:
        """An ordinary input to export with: of these sizes if the formula takes them."""
        rng = np.random.default_rng(0)
        tries = itertools.chain(
            (self._drawn(rng, dtype, kind, sizes) for kind in _PLAIN_KINDS),
            (each for each in [self.examples[dtype]] if self._is_defined(dtype, each)),
            (self._drawn(rng, dtype, kind, self.own_sizes) for kind in around.KINDS),
        )
        return next(filter(None, tries), None)

    def draw(self, draw: Draw) -> Arrays:
        """For `Op.draw`, which only the exported example and the static sizes come from."""
        found = self.plain(draw.variant.dtype, {axis: draw.size(axis) for axis in self.own_sizes})
        return found or self.examples[draw.variant.dtype]

    def samples(
        self, dtype: str, static: Sizes | None, seed: int, stretched: bool
    ) -> Iterator[Sample]:
        """Distinct ones, until none seem to be left."""
        rng, seen, misses = np.random.default_rng(seed), set[int](), 0
        for sample in (
            self._stretched(rng, dtype) if stretched else self._varied(rng, dtype, static)
        ):
            if sample and (fingerprint := sample[0].fingerprint()) not in seen:
                seen.add(fingerprint)
                misses = 0
                yield sample
            elif (misses := misses + 1) > _MOST_MISSES:
                return

    def _varied(self, rng: Generator, dtype: str, static: Sizes | None) -> Iterator[Sample | None]:
        if static in (None, self.own_sizes) and self._is_defined(dtype, self.examples[dtype]):
            yield _sample(self.examples[dtype], "the examples")
        for number, kind in enumerate(itertools.cycle(around.KINDS)):
            sizes = static or self._sizes(rng, number)
            varied = number >= len(around.KINDS) // 3
            inputs = self._drawn(rng, dtype, kind, sizes, varied and rng.random() < 0.6)
            if inputs and varied and rng.random() < 0.4 and (laid := self._laid_out(rng, inputs)):
                yield laid, frozenset([kind, "strided operands"])
            else:
                yield _sample(inputs, kind)

    def _stretched(self, rng: Generator, dtype: str) -> Iterator[Sample | None]:
        for kind, axis, length in itertools.product(around.LONG_KINDS, self.own_sizes, around.LONG):
            sizes = dict.fromkeys(self.own_sizes, 2) | {axis: length}
            if self.costs.largest(sizes) <= around.MOST_ELEMENTS:
                yield _sample(self._drawn(rng, dtype, kind, sizes), kind, "long inputs")

    def _sizes(self, rng: Generator, number: int) -> Sizes:
        """A formula may take no sizes but its examples', so those come back now and then."""
        if not self.own_sizes or number % _OWN_EVERY == 1:
            return self.own_sizes
        sizes = around.other_sizes(rng, self.own_sizes)
        if number % _LONG_EVERY == _LONG_EVERY - 1:
            sizes = dict.fromkeys(sizes, 2) | {str(rng.choice(list(sizes))): around.LONG[2]}
        return self.costs.within(sizes, around.MOST_ELEMENTS)

    def _drawn(
        self, rng: Generator, dtype: str, kind: str, sizes: Sizes, apart: bool = False
    ) -> Arrays | None:
        examples = self.examples[dtype]
        inputs = around.drawn(rng, examples, self.formula.shapes(sizes), kind, apart)
        repaired = around.repairs(inputs, examples, sizes)
        return next((each for each in repaired if self._is_defined(dtype, each)), None)

    def _is_defined(self, dtype: str, inputs: Arrays) -> bool:
        try:
            self.formula.answers(Precision.of(dtype), **inputs)
        except ValueError:
            return False
        return True

    def _laid_out(self, rng: Generator, inputs: Arrays) -> Operands | None:
        """With one in another layout, if the formula itself takes that: `view` refuses some."""
        name, layout = str(rng.choice(list(inputs))), str(rng.choice(LAYOUTS))
        if not fits(layout, inputs[name]) or (
            layout == "broadcast" and name in self.formula.written
        ):
            return None
        laid = Operands(inputs, {name: layout})
        return laid if probing.runs(self.formula, laid.arrays()) else None


def in_dtype(examples: Arrays, dtype: str) -> Arrays:
    return {
        name: rounded(widened(array), dtype) if is_float(array.dtype) else array
        for name, array in examples.items()
    }


def _sample(inputs: Arrays | None, *kinds: str) -> Sample | None:
    return (Operands(inputs, {}), frozenset(kinds)) if inputs else None
