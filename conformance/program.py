"""What is fixed when a backend builds an op: everything but the shapes and values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import reference

Axis = str | int  # A name for a dynamic size, or a fixed size.


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    axes: tuple[Axis, ...]


@dataclass(frozen=True)
class Variant:
    """An op with its attributes, dtype and input ranks. One stream of cases serves each variant.

    `static` gives a size for every axis when the programs are built for those shapes alone.
    `snippet` is source code, from our own ledger, that replaces the op's PyTorch form.
    """

    op: str
    dtype: str
    attrs: Mapping[str, Any]
    inputs: tuple[Tensor, ...]
    static: Mapping[str, int] | None = None
    snippet: str = ""

    @property
    def id(self) -> str:
        defaults = getattr(reference, self.op).attributes
        attrs = [f"{name}={value}" for name, value in self.attrs.items() if value != defaults[name]]
        inputs = [
            f"{tensor.name}({','.join(map(str, self.axes(tensor)))})"
            + ("i32" if tensor.dtype == "int32" else "")
            for tensor in self.inputs
        ]
        return "-".join([self.op, self.dtype, *attrs, *inputs]).replace(" ", "")

    def axes(self, tensor: Tensor) -> tuple[Axis, ...]:
        """The axes as a backend builds them."""
        sizes = self.static or {}
        return tuple(
            sizes.get(axis, axis) if isinstance(axis, str) else axis for axis in tensor.axes
        )

    def accepts(self, shapes: Mapping[str, tuple[int, ...]]) -> bool:
        """Whether these shapes keep every fixed size."""
        return all(
            isinstance(axis, str) or axis == size
            for tensor in self.inputs
            for axis, size in zip(self.axes(tensor), shapes[tensor.name], strict=True)
        )

    def arguments(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """What a form is called with: every input and attribute, None for an absent input."""
        return {**dict.fromkeys(getattr(reference, self.op).inputs), **inputs, **self.attrs}


@dataclass(frozen=True)
class Backend:
    """A source of a model composed with a runtime. `source` is None where there is no ONNX.

    A user's backend has the `module` as they named it, and a kernel module the `ops` that it offers.
    """

    name: str
    source: str | None
    runtime: str
    module: str = ""
    ops: tuple[str, ...] = ()

    @property
    def selector(self) -> str:
        """What `--backend` takes for it."""
        return ":".join(filter(None, [self.module, self.source])) if self.module else self.name

    def offers(self, op: str) -> bool:
        return not self.ops or op in self.ops

    @property
    def has_opset(self) -> bool:
        return self.source is not None


@dataclass(frozen=True)
class Target:
    backend: Backend
    opset: int | None = None

    def __hash__(self) -> int:
        return hash((self.backend.name, self.opset))

    def __str__(self) -> str:
        return self.backend.name + (f" at opset {self.opset}" if self.opset else "")


@dataclass(frozen=True)
class Program:
    variant: Variant
    target: Target
