"""A variant on one backend at one opset, and the plain data from which a worker builds it."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.backends.records import Target
from conformance.backends.stages import NOT_WRITTEN, StageError
from conformance.core.op import Place
from conformance.core.variant import Tensor, Variant
from conformance.inputs.build import example_case
from reference.numerics import Array
from reports.format.setup import ON_CPU, Setup


@dataclass(frozen=True)
class Blueprint:
    """A worker needs no catalogue, and so runs any op. What `repr` shows goes into the cache's keys."""

    op: str
    dtype: str
    opset: int | None = None
    inputs: tuple[Tensor, ...] = ()  # Those that are present, with their axes as they are built.
    keywords: Mapping[str, Any] = field(default_factory=dict)
    home: str = ""  # The module of the form.
    snippet: str = ""
    is_gradient: bool = False
    is_static: bool = False
    shortcuts: bool = False  # PyTorch's exporters may be patched to reuse their work.
    example: Mapping[str, Array] = field(default_factory=dict, repr=False)  # To build with.
    module: str = field(default="", repr=False)  # A user's.
    # For a user's formula: how its result is built, and the inputs that it writes to.
    returned: tuple[Place, ...] | None = field(default=None, repr=False)
    written: tuple[str, ...] = field(default=(), repr=False)
    constants: tuple[str, ...] = field(default=(), repr=False)  # The inputs that may be so.
    optimised: bool = field(default=True, repr=False)  # Whether the runtime may rewrite the graph.
    switched_off: tuple[str, ...] = field(
        default=(), repr=False
    )  # The rewrites that it may not use.
    tuned: bool = field(default=False, repr=False)  # Optimised, and built for this processor.
    setup: Setup = field(default=ON_CPU, repr=False)
    graphs: int = field(default=0, repr=False)  # How often it may compile for other shapes.
    key: str = field(default="", repr=False)  # For what the runtime itself keeps in the cache.

    def form(self) -> Callable[..., Any]:
        """Called with the present inputs by keyword."""
        names: dict[str, Any] = {}
        exec(self.snippet, names)
        function = names.get(self.op) or getattr(importlib.import_module(self.home), self.op)
        return lambda **inputs: function(**inputs, **self.keywords)


@dataclass(frozen=True)
class Program:
    variant: Variant
    target: Target

    def blueprint(self, shortcuts: bool = False) -> Blueprint:
        """Raises `StageError` if the op has no form for this backend."""
        variant, op, source = self.variant, self.variant.op, self.target.backend.source
        if not source.has_form(op):
            raise StageError(NOT_WRITTEN, f"no {source.language} form of {op.name} is written")
        module = self.target.backend.runtime.module
        constants = tuple(t.name for t in variant.inputs if op.inputs[t.name].constant)
        constants *= self.target.backend.takes_constants
        return Blueprint(
            op.name,
            variant.dtype,
            self.target.opset,
            tuple(replace(tensor, axes=variant.axes(tensor)) for tensor in variant.inputs),
            variant.keywords,
            op.forms.get(source.language, ""),
            variant.snippet,
            bool(op.gradient_of),
            variant.static is not None,
            shortcuts and source.traces,
            example_case(variant).inputs if source.traces or constants else {},
            module,
            op.origin.returned if op.origin else None,
            op.origin.written if op.origin else (),
            constants,
            tuned=self.target.tuned,
        )
