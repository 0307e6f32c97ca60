"""The cases of a user's op: hard inputs around its examples, on which its formula is defined."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.layouts import Operands
from conformance.core.op import Sample, Sizes
from conformance.inputs import around
from conformance.inputs.draw import Draw
from conformance.kernels import probing
from conformance.kernels.costs import Costs
from conformance.kernels.lengths import snapped
from conformance.kernels.ops.definition import OpFormula
from conformance.kernels.recipes import EXAMPLES, NORMAL, POSITIVE, InputMaker, Recipe
from reference.numerics import Array, Precision

Arrays = Mapping[str, Array]

_PLAIN_KINDS = (EXAMPLES, NORMAL, POSITIVE, "small values")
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
        maker = self._maker(dtype, 0)
        tries = itertools.chain(
            (self._made(maker, dtype, Recipe(kind, sizes)) for kind in _PLAIN_KINDS),
            self._example(dtype),
            (self._made(maker, dtype, Recipe(kind, self.own_sizes)) for kind in around.KINDS),
        )
        return next((sample[0].inputs for sample in tries if sample), None)

    def draw(self, draw: Draw) -> Arrays:
        """For `Op.draw`, which only the exported example and the static sizes come from."""
        found = self.plain(draw.variant.dtype, {axis: draw.size(axis) for axis in self.own_sizes})
        return found or self.examples[draw.variant.dtype]

    def samples(
        self, dtype: str, static: Sizes | None, seed: int, stretched: bool
    ) -> Iterator[Sample]:
        """Distinct ones, until none seem to be left."""
        maker, seen, misses = self._maker(dtype, seed), set[int](), 0
        made = self._stretched(maker, dtype) if stretched else self._varied(maker, dtype, static)
        for sample in made:
            if sample and (fingerprint := sample[0].fingerprint()) not in seen:
                seen.add(fingerprint)
                misses = 0
                yield sample
            elif (misses := misses + 1) > _MOST_MISSES:
                return

    def _maker(self, dtype: str, seed: int) -> InputMaker:
        rng = np.random.default_rng(seed)
        return InputMaker(self.examples[dtype], self.formula.written, self.costs, rng)

    def _example(self, dtype: str) -> Iterator[Sample]:
        if self._is_defined(dtype, self.examples[dtype]):
            yield Operands(self.examples[dtype], {}), frozenset(["the examples"])

    def _varied(
        self, maker: InputMaker, dtype: str, static: Sizes | None
    ) -> Iterator[Sample | None]:
        if static in (None, self.own_sizes):
            yield from self._example(dtype)
        for number, kind in enumerate(itertools.cycle(around.KINDS)):
            recipe = Recipe(kind, static or self._sizes(maker, number))
            is_early = number < len(around.KINDS) // 3
            yield self._made(maker, dtype, recipe if is_early else maker.varied(recipe))

    def _stretched(self, maker: InputMaker, dtype: str) -> Iterator[Sample | None]:
        for kind in around.LONG_KINDS:
            for recipe in maker.along_each_axis(kind, around.LONG):
                yield self._made(maker, dtype, recipe, "long inputs")

    def _sizes(self, maker: InputMaker, number: int) -> Sizes:
        """A formula may take no sizes but its examples', so those come back now and then."""
        if not self.own_sizes or number % _OWN_EVERY == 1:
            return self.own_sizes
        if number % _LONG_EVERY < _LONG_EVERY - 1:
            return maker.other_sizes(around.MOST_ELEMENTS)
        long = {str(maker.rng.choice(list(self.own_sizes))): around.LONG[2]}
        return self.costs.within(dict.fromkeys(self.own_sizes, 2) | long, around.MOST_ELEMENTS)

    def _made(self, maker: InputMaker, dtype: str, recipe: Recipe, *kinds: str) -> Sample | None:
        """It keeps its layout only if the formula itself takes that: `view` refuses some."""
        recipe = replace(recipe, sizes=snapped(self.costs.allowed, recipe.sizes))
        for made in (c for c in maker.candidates(recipe) if self._is_defined(dtype, c.inputs)):
            if made.layouts and probing.runs(self.formula, made.arrays()):
                return made, frozenset([recipe.kind, "strided operands"])
            return Operands(made.inputs, {}), frozenset([recipe.kind, *kinds])
        return None

    def _is_defined(self, dtype: str, inputs: Arrays) -> bool:
        try:
            self.formula.answers(Precision.of(dtype), **inputs)
        except ValueError:
            return False
        return True


def in_dtype(examples: Arrays, dtype: str) -> Arrays:
    return {
        name: rounded(widened(array), dtype) if is_float(array.dtype) else array
        for name, array in examples.items()
    }
