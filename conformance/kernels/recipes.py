"""Makes a formula's hard inputs, for `check_kernel` and for the cases of a user's op alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.core.layouts import LAYOUTS, Operands, fits
from conformance.core.op import Sizes
from conformance.inputs import around
from conformance.kernels.costs import Costs
from reference.numerics import Array

NORMAL, EXAMPLES, POSITIVE = "normal values", "the examples' values", "positive values"


@dataclass(frozen=True)
class Recipe:
    """If the inputs are drawn `apart`, only one of them is sure to be of that kind."""

    kind: str
    sizes: Sizes
    layouts: Mapping[str, str] = field(default_factory=dict)
    apart: bool = False


@dataclass(frozen=True)
class InputMaker:
    """`written` names the examples that the formula writes to."""

    examples: Mapping[str, Array]
    written: Sequence[str]
    costs: Costs
    rng: np.random.Generator

    def candidates(self, recipe: Recipe) -> Iterator[Operands]:
        """The inputs, and then ones nearer to the examples, for a formula that is undefined on them."""
        shapes = {tensor.name: tensor.at(recipe.sizes) for tensor in self.costs.inputs}
        drawn = around.drawn(self.rng, self.examples, shapes, recipe.kind, recipe.apart)
        for inputs in around.repairs(drawn, self.examples, recipe.sizes):
            yield _in_layouts(inputs, recipe.layouts)

    def other_sizes(self, most: int) -> Sizes:
        """No step has more elements than `most`."""
        return self.costs.within(around.other_sizes(self.rng, self.costs.own), most)

    def along_each_axis(self, kind: str, lengths: Sequence[int]) -> Iterator[Recipe]:
        """The other axes stay short. A length that would cost too much is left out."""
        for axis in self.costs.own:
            for sizes in (dict.fromkeys(self.costs.own, 2) | {axis: n} for n in lengths):
                if self.costs.largest(sizes) <= around.MOST_ELEMENTS:
                    yield Recipe(kind, sizes)

    def varied(self, recipe: Recipe) -> Recipe:
        """Now and then with one input in another layout, or with the inputs drawn apart."""
        rng = self.rng
        name, layout = str(rng.choice(list(self.examples))), str(rng.choice(LAYOUTS))
        laid = rng.random() < 0.4 and self.may_have(name, layout)
        return replace(recipe, layouts={name: layout} if laid else {}, apart=rng.random() < 0.6)

    def may_have(self, name: str, layout: str) -> bool:
        if layout == "broadcast":
            return self.examples[name].ndim > 1 and name not in self.written
        return fits(layout, self.examples[name])


def _in_layouts(inputs: Mapping[str, Array], layouts: Mapping[str, str]) -> Operands:
    """An input that is to be broadcast repeats its first row."""
    arrays = {
        name: np.repeat(array[:1], len(array), 0) if layouts.get(name) == "broadcast" else array
        for name, array in inputs.items()
    }
    return Operands(arrays, {k: v for k, v in layouts.items() if fits(v, arrays[k])})
