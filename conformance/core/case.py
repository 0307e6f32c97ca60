"""A case: one op, its attributes, and concrete inputs."""

import hashlib
from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Any

from conformance.core.layouts import Operands
from conformance.core.op import Arguments, Axis, Op
from conformance.core.variant import Variant, axis_sizes
from reference.numerics import Answer, Array, Precision
from reference.numerics.quick import record


@record
class Case:
    """`inputs` holds the present inputs, and `attrs` every attribute.

    `static` asks for a program built for these shapes alone. `axes` overrides an input's dynamic
    axes where its shape does not show them, such as a broadcast axis beside an axis of size 1.
    """

    op: Op
    dtype: str
    inputs: Mapping[str, Array]
    attrs: Mapping[str, Any]
    layouts: Mapping[str, str] = field(default_factory=dict)
    static: bool = False
    axes: Mapping[str, tuple[Axis, ...]] = field(default_factory=dict)
    kinds: frozenset[str] = frozenset()

    @cached_property
    def size(self) -> int:
        return sum(array.size for array in self.inputs.values())

    def with_inputs(self, **inputs: Array) -> "Case":
        return replace(self, inputs={**self.inputs, **inputs})

    def smaller(self) -> list["Case"]:
        """The cuts that its op knows to keep it valid."""
        cuts = self.op.smaller(Arguments(self.inputs, self.attrs, self.axes))
        return [replace(self, inputs=cut.inputs, attrs=cut.attrs, axes=cut.axes) for cut in cuts]

    @property
    def operands(self) -> Operands:
        return Operands(self.inputs, self.layouts)

    def variant(self) -> Variant:
        shapes = {name: array.shape for name, array in self.inputs.items()}
        dtypes = {name: array.dtype.name for name, array in self.inputs.items()}
        variant = Variant.of(self.op, self.dtype, self.attrs, shapes, dtypes)
        inputs = tuple(replace(t, axes=self.axes.get(t.name, t.axes)) for t in variant.inputs)
        variant = replace(variant, inputs=inputs)
        return replace(variant, static=self.sizes(variant)) if self.static else variant

    def sizes(self, variant: Variant) -> dict[str, int]:
        return axis_sizes(variant.inputs, [self.inputs[t.name].shape for t in variant.inputs])

    def digest(self) -> str:
        """Equal for two cases exactly when they ask the same of a backend."""
        digest = hashlib.blake2b(digest_size=8)
        digest.update(
            repr((self.op.name, self.attrs, sorted(self.layouts.items()), self.static)).encode()
        )
        for name, array in self.inputs.items():
            digest.update(f"{name}{array.shape}{array.dtype.char}".encode() + array.tobytes())
        return digest.hexdigest()

    def answers(self, precision: Precision | None = None) -> tuple[Answer, ...]:
        """What the reference accepts. Raises `ValueError` outside the op's domain."""
        precision = precision or Precision.of(self.dtype)
        return self.op.definition.answers(precision, **self.inputs, **self.attrs)
