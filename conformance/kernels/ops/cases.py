"""The cases of a user's op: hard inputs around its examples, on which its formula is defined."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from conformance.core.case import Case
from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.layouts import LAYOUTS, fits
from conformance.core.seeds import seed_for
from conformance.core.variant import Variant
from conformance.inputs import around
from conformance.inputs.draw import Draw
from conformance.kernels.costs import Costs
from conformance.kernels.ops import probing
from conformance.kernels.ops.definition import OpFormula
from reference.numerics import Array, Precision

Arrays = Mapping[str, Array]
Sizes = Mapping[str, int]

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

    def stream(self, variant: Variant, run_seed: int, stretched: bool) -> Iterator[Case]:
        """Distinct cases, until none seem to be left."""
        rng = np.random.default_rng(seed_for(run_seed, variant.id + "-stretched" * stretched))
        seen, misses = set[int](), 0
        for case in (self._stretched if stretched else self._varied)(rng, variant):
            if case and (fingerprint := case.fingerprint()) not in seen:
                seen.add(fingerprint)
                misses = 0
                yield case
            elif (misses := misses + 1) > _MOST_MISSES:
                return

    def _varied(self, rng: Generator, variant: Variant) -> Iterator[Case | None]:
        examples, own = self.examples[variant.dtype], self.own_sizes
        if variant.static in (None, own) and self._is_defined(variant.dtype, examples):
            yield _case(variant, examples, "the examples")
        for number, kind in enumerate(itertools.cycle(around.KINDS)):
            sizes = variant.static or self._sizes(rng, number)
            varied = number >= len(around.KINDS) // 3
            inputs = self._drawn(rng, variant.dtype, kind, sizes, varied and rng.random() < 0.6)
            case = _case(variant, inputs, kind) if inputs else None
            yield self._with_a_layout(rng, case) if case and varied and rng.random() < 0.4 else case

    def _stretched(self, rng: Generator, variant: Variant) -> Iterator[Case | None]:
        for kind, axis, length in itertools.product(around.LONG_KINDS, self.own_sizes, around.LONG):
            sizes = dict.fromkeys(self.own_sizes, 2) | {axis: length}
            if self.costs.largest(sizes) <= around.MOST_ELEMENTS:
                inputs = self._drawn(rng, variant.dtype, kind, sizes)
                yield _case(variant, inputs, kind, "long inputs") if inputs else None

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

    def _with_a_layout(self, rng: Generator, case: Case) -> Case:
        """Only one that the formula itself takes: `view` refuses some."""
        name, layout = str(rng.choice(list(case.inputs))), str(rng.choice(LAYOUTS))
        laid = replace(case, layouts={name: layout}, kinds=case.kinds | {"strided operands"})
        if not fits(layout, case.inputs[name]) or (
            layout == "broadcast" and name in self.formula.written
        ):
            return case
        return laid if probing.runs(self.formula, laid.operands.arrays()) else case


def in_dtype(examples: Arrays, dtype: str) -> Arrays:
    return {
        name: rounded(widened(array), dtype) if is_float(array.dtype) else array
        for name, array in examples.items()
    }


def _case(variant: Variant, inputs: Arrays, *kinds: str) -> Case:
    static = variant.static is not None
    met = frozenset([*kinds, "static shapes" if static else "dynamic shapes"])
    return Case(variant.op, variant.dtype, inputs, variant.attrs, static=static, kinds=met)
