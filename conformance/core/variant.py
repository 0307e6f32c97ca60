"""What is fixed when a backend builds an op: everything but the shapes and values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.core.op import Axis, Op, Shapes, Sizes


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    axes: tuple[Axis, ...]

    def at(self, sizes: Sizes) -> tuple[Any, ...]:
        """Its axes, with a size in place of each name that is given one."""
        return tuple(sizes.get(a, a) if isinstance(a, str) else a for a in self.axes)


def axis_names(tensors: Iterable[Tensor]) -> list[str]:
    return list(dict.fromkeys(a for tensor in tensors for a in tensor.axes if isinstance(a, str)))


def axis_sizes(tensors: Iterable[Tensor], shapes: Iterable[Sequence[int]]) -> dict[str, int]:
    """Of the named axes."""
    return {
        axis: size
        for tensor, shape in zip(tensors, shapes, strict=True)
        for axis, size in zip(tensor.axes, shape, strict=True)
        if isinstance(axis, str)
    }


@dataclass(frozen=True, eq=False)
class Variant:
    """An op with its attributes, dtype and input ranks. One stream of cases serves each variant.

    `static` gives a size for every axis when the programs are built for those shapes alone.
    `snippet` is source code of ours that gives the PyTorch form: a ledger's cure, or a user's formula.
    """

    op: Op
    dtype: str
    attrs: Mapping[str, Any]
    inputs: tuple[Tensor, ...]
    static: Mapping[str, int] | None = None
    snippet: str = ""

    @staticmethod
    def of(
        op: Op, dtype: str, attrs: Mapping[str, Any], shapes: Shapes, dtypes: Mapping[str, str]
    ) -> "Variant":
        """The variant, with dynamic shapes, that serves inputs like these."""
        present = op.inputs_given(shapes, dtypes)
        names = {name: given.names(len(shapes[name])) for name, given in present.items()}
        defaults = op.definition.attributes  # A default keeps its own type: 1, and not 1.0.
        attrs = {**defaults, **{k: v for k, v in attrs.items() if v != defaults[k]}}
        names |= op.renamed_axes(attrs, names)
        sized = {name: list(zip(names[name], shapes[name], strict=True)) for name in present}
        stretched = {axis for pairs in sized.values() for axis, size in pairs if size != 1}
        fixed = op.fixed_axes(attrs)

        def kept(axis: Axis, size: int) -> Axis:
            return size if axis in fixed or (size == 1 and axis in stretched) else axis

        def typed(name: str, own: Sequence[str]) -> str:
            return dtypes[name] if dtypes.get(name) in own else own[0] if own else dtype

        inputs = tuple(
            Tensor(name, typed(name, given.dtypes), tuple(kept(*pair) for pair in sized[name]))
            for name, given in present.items()
        )
        return Variant(op, dtype, attrs, inputs, snippet=op.origin.snippet if op.origin else "")

    @property
    def id(self) -> str:
        defaults = self.op.definition.attributes
        attrs = [f"{name}={value}" for name, value in self.attrs.items() if value != defaults[name]]
        inputs = [
            f"{tensor.name}({','.join(map(str, self.axes(tensor)))})"
            + self.op.inputs[tensor.name].mark(tensor.dtype)
            for tensor in self.inputs
        ]
        return "-".join([self.op.name, self.dtype, *attrs, *inputs]).replace(" ", "")

    @property
    def keywords(self) -> dict[str, Any]:
        """What a form is called with beside the inputs: each attribute, and None for an absent input."""
        present = {tensor.name for tensor in self.inputs}
        return {name: None for name in self.op.inputs if name not in present} | dict(self.attrs)

    def axes(self, tensor: Tensor) -> tuple[Axis, ...]:
        """The axes as a backend builds them."""
        return tensor.at(self.static or {})

    def accepts(self, shapes: Mapping[str, tuple[int, ...]]) -> bool:
        """Whether these shapes keep every fixed size."""
        return all(
            isinstance(axis, str) or axis == size
            for tensor in self.inputs
            for axis, size in zip(self.axes(tensor), shapes[tensor.name], strict=True)
        )
