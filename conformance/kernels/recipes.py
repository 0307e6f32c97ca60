"""Makes a formula's hard inputs, for `check_kernel` and for the cases of a user's op alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.core.layouts import LAYOUTS, Operands, fits
from conformance.core.op import Sizes
from conformance.inputs import around
from conformance.kernels.costs import Costs
from conformance.kernels.options import Options
from reference.numerics import Array

NORMAL, EXAMPLES, POSITIVE = "normal values", "the examples' values", "positive values"


@dataclass(frozen=True)
class Recipe:
    """If the inputs are drawn `apart`, only one of them is sure to be of that kind.

    In a backward pass, the `cotangent` is of normal values unless it has a kind of its own.
    """

    kind: str
    sizes: Sizes
    layouts: Mapping[str, str] = field(default_factory=dict)
    apart: bool = False
    cotangent: str = ""

    @property
    def label(self) -> str:
        return f"{self.kind}, with a cotangent of {self.cotangent}" if self.cotangent else self.kind


@dataclass(frozen=True)
class InputMaker:
    """`written` names the examples that the formula writes to."""

    examples: Mapping[str, Array]
    written: Sequence[str]
    costs: Costs
    rng: np.random.Generator
    options: Options = field(default_factory=Options)

    def candidates(self, recipe: Recipe) -> Iterator[Operands]:
        """The inputs, and then ones nearer to the examples, for a formula that is undefined on them.

        Raises `Undrawn` if a function of the caller's gives nothing at these sizes.
        """
        shapes = {tensor.name: tensor.at(recipe.sizes) for tensor in self.costs.inputs}
        drawn = around.drawn(self.rng, self.examples, shapes, recipe.kind, recipe.apart)
        draws = self.options.draws
        seed = int(self.rng.integers(1 << 31)) if draws.names else 0
        generated = {name: array for name, array in drawn.items() if name not in draws.names}
        examples = {name: self.examples[name] for name in generated}
        for inputs in around.repairs(generated, examples, recipe.sizes):
            laid = in_layouts(drawn | inputs, recipe.layouts)
            yield in_layouts(draws.made(laid.inputs, recipe.sizes, seed), laid.layouts)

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
        options = self.options
        if layout not in options.layouts.get(name, LAYOUTS):
            return False
        if layout == "broadcast":
            kept = (*self.written, *options.scratch, *options.draws.names)
            return self.examples[name].ndim > 1 and name not in kept
        return fits(layout, self.examples[name])


def in_layouts(inputs: Mapping[str, Array], layouts: Mapping[str, str]) -> Operands:
    """An input that is to be broadcast repeats its first row."""
    arrays = {
        name: np.repeat(array[:1], len(array), 0) if layouts.get(name) == "broadcast" else array
        for name, array in inputs.items()
    }
    return Operands(arrays, {k: v for k, v in layouts.items() if fits(v, arrays[k])})
