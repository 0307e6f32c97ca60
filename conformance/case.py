"""A case: one op, its attributes, and concrete inputs."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import reference
from conformance.layouts import laid_out
from reference.answers import Answer
from reference.definition import Definition
from reference.precision import Array, Precision


@dataclass(frozen=True, eq=False)
class Case:
    """`inputs` holds the present inputs, and `attrs` every attribute.

    `static` asks for a program built for these shapes alone. `axes` overrides an input's dynamic
    axes where its shape does not show them, such as a broadcast axis beside an axis of size 1.
    """

    op: str
    dtype: str
    inputs: Mapping[str, Array]
    attrs: Mapping[str, Any]
    layouts: Mapping[str, str] = field(default_factory=dict)
    static: bool = False
    axes: Mapping[str, tuple[str | int, ...]] = field(default_factory=dict)
    kinds: frozenset[str] = frozenset()

    @cached_property
    def size(self) -> int:
        return sum(array.size for array in self.inputs.values())

    def with_inputs(self, **inputs: Array) -> "Case":
        return replace(self, inputs={**self.inputs, **inputs})

    def arrays(self) -> dict[str, Array]:
        """The inputs as a backend gets them."""
        return {name: laid_out(a, self.layouts.get(name)) for name, a in self.inputs.items()}

    def digest(self) -> str:
        """Equal for two cases exactly when they ask the same of a backend."""
        digest = hashlib.blake2b(digest_size=8)
        digest.update(
            repr((self.op, self.attrs, sorted(self.layouts.items()), self.static)).encode()
        )
        for name, array in self.inputs.items():
            digest.update(f"{name}{array.shape}{array.dtype.char}".encode() + array.tobytes())
        return digest.hexdigest()

    def fingerprint(self) -> int:
        """Tells the cases of one variant apart, within one process, at half the cost of `digest`."""
        contents = [(array.shape, array.tobytes()) for array in self.inputs.values()]
        return hash((*sorted(self.layouts.items()), *contents))

    def answers(self, precision: Precision | None = None) -> tuple[Answer, ...]:
        """What the reference accepts. Raises `ValueError` outside the op's domain."""
        definition: Definition = getattr(reference, self.op)
        return definition.answers(
            precision or Precision.of(self.dtype), **self.inputs, **self.attrs
        )
