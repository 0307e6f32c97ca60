"""How an op is declared: its inputs, the attribute space to cover, and how to draw a case."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import reference
from conformance.case import Case
from conformance.dtypes import FLOATS
from conformance.program import Axis, Tensor, Variant
from reference.definition import Definition
from reference.precision import Array

if TYPE_CHECKING:
    from conformance.inputs.draw import Draw

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Input:
    """`axes` names each axis; inputs that share a name share its size. A number is a fixed size.

    `...` stands for any number of axes, named from the right (d1 is the last) as broadcasting
    aligns them. `|` parts patterns for different ranks.
    `index` marks an integer input; the others have the dtype under test.
    """

    axes: str = "..."
    index: bool = False

    def names(self, rank: int) -> list[Axis]:
        patterns = [pattern.split() for pattern in self.axes.split("|")]
        words = next((pattern for pattern in patterns if len(pattern) == rank), patterns[-1])
        if "..." in words:
            at, count = words.index("..."), rank - len(words) + 1
            words[at : at + 1] = [f"d{count - i}" for i in range(count)]
        return [int(word) if word.isdigit() else word for word in words[:rank]]


@dataclass(frozen=True)
class Space:
    """Values that combine freely. The plan covers each pair of them.

    Each of `shapes` is an example that says which inputs are present, their ranks, and where a
    size of 1 broadcasts. Attributes that are left out keep their defaults. `dtypes` keeps a space
    to some of the op's dtypes.
    """

    shapes: Sequence[Shapes]
    attrs: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    index_dtypes: Sequence[str] = ("int64",)
    dtypes: Sequence[str] = ()


@dataclass(frozen=True)
class Op:
    """`opsets` holds the first opset that can express the op, and both sides of each change of
    meaning. `continuous` gives the ranges from which the nightly profile draws fresh attributes.
    `fixed_axes` names the axes that PyTorch cannot export as dynamic, given the attributes.
    `exhaustive` gives inputs that together hold every value, where the domain is small enough.
    `smaller` offers the shrinker cuts that keep the case valid, where plain slicing does not.
    `further` holds more ranks and attribute values, for backends that have nothing to build.
    `longest` caps the axes that are too dear to stretch to tens of thousands.
    """

    name: str
    inputs: Mapping[str, Input]
    spaces: Sequence[Space]
    draw: Callable[["Draw"], Mapping[str, Array]]
    opsets: Sequence[int] = (9, 13)
    dtypes: Sequence[str] = FLOATS
    continuous: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    fixed_axes: Callable[[Mapping[str, Any]], Sequence[str]] = lambda attrs: ()
    exhaustive: Callable[[Variant], Sequence[Mapping[str, Array]]] = lambda variant: ()
    smaller: Callable[[Case], Sequence[Case]] = lambda case: ()
    further: Sequence[Space] = ()
    longest: Mapping[str, int] = field(default_factory=dict)

    @property
    def definition(self) -> Definition:
        return getattr(reference, self.name)

    @property
    def main_input(self) -> str:
        return "input" if "input" in self.inputs else next(iter(self.inputs))

    @property
    def is_elementwise(self) -> bool:
        """Whether an output of the main input's shape lines up with it element by element."""
        return self.inputs[self.main_input].axes == "..."

    def variant(
        self, dtype: str, attrs: Mapping[str, Any], shapes: Shapes, index_dtypes: Mapping[str, str]
    ) -> Variant:
        """The variant, with dynamic shapes, that serves inputs like these."""
        present = {name: given for name, given in self.inputs.items() if name in shapes}
        names = {name: given.names(len(shapes[name])) for name, given in present.items()}
        sized = {name: list(zip(names[name], shapes[name], strict=True)) for name in present}
        stretched = {axis for pairs in sized.values() for axis, size in pairs if size != 1}
        attrs = {**self.definition.attributes, **attrs}
        fixed = self.fixed_axes(attrs)

        def kept(axis: Axis, size: int) -> Axis:
            return size if axis in fixed or (size == 1 and axis in stretched) else axis

        inputs = tuple(
            Tensor(
                name,
                index_dtypes[name] if given.index else dtype,
                tuple(kept(axis, size) for axis, size in sized[name]),
            )
            for name, given in present.items()
        )
        return Variant(self.name, dtype, attrs, inputs)

    def variant_of(self, case: Case) -> Variant:
        shapes = {name: array.shape for name, array in case.inputs.items()}
        dtypes = {name: array.dtype.name for name, array in case.inputs.items()}
        variant = self.variant(case.dtype, case.attrs, shapes, dtypes)
        inputs = tuple(replace(t, axes=case.axes.get(t.name, t.axes)) for t in variant.inputs)
        variant = replace(variant, inputs=inputs)
        return replace(variant, static=sizes_of(variant, case)) if case.static else variant


def sizes_of(variant: Variant, case: Case) -> dict[str, int]:
    return {
        axis: size
        for tensor in variant.inputs
        for axis, size in zip(tensor.axes, case.inputs[tensor.name].shape, strict=True)
        if isinstance(axis, str)
    }
