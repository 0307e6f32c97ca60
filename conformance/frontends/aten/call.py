"""One call of an ATen op, as its rule sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import torch

from conformance.frontends.aten.shadows import Shadows
from conformance.frontends.aten.tensors import Tensor
from reference.numerics import Definition, Precision, Tracked
from reference.numerics.arithmetic import cast


@dataclass(frozen=True)
class Call:
    """`dtype` is that of its first result."""

    op: Any
    arguments: Mapping[str, Any]
    shadows: Shadows
    dtype: Any

    def __getitem__(self, name: str) -> Any:
        return self.arguments.get(name)

    @cached_property
    def p(self) -> Precision:
        return self.shadows.precision(self.dtype)

    def step(self, op: Definition, *inputs: Any, **attrs: Any) -> Tracked:
        found: Tracked = op.formula(self.p, *inputs, **attrs)
        return found

    def operand(self, name: str, p: Precision | None = None) -> Tracked:
        return self.tracked(self[name], p)

    def optional(self, name: str) -> Tracked | None:
        return None if self[name] is None else self.own(name)

    def tracked(self, value: Tensor | float, p: Precision | None = None) -> Tracked:
        """In the result's precision, or in `p`."""
        if isinstance(value, torch.Tensor):
            return cast(self._read(value), p or self.p)
        return self.shadows.constant(p or self.p, value)

    def own(self, name: str) -> Tracked:
        """In its own precision."""
        return self._read(self[name])

    def _read(self, tensor: Tensor) -> Tracked:
        """Whole numbers are held as if in float64, which rounds those past 2⁵³."""
        found = self.shadows.read(tensor)
        if tensor.is_floating_point() or not (long := found.size >= 2**53).any():
            return found
        return found.within(long * found.p.u * found.size)


# It gives nothing for a form of its op that PyTorch's own steps should answer.
Rule: TypeAlias = Callable[[Call], Tracked | Sequence[Tracked]]


def same_as(op: Definition, operand: Callable[[Call, str], Tracked] = Call.operand) -> Rule:
    """For an ATen op with the op's own names, but that its input is `self`."""

    def rule(call: Call) -> Tracked:
        inputs = (operand(call, "self" if name == "input" else name) for name in op.inputs)
        attrs = {name: call[name] for name in op.attributes if call[name] is not None}
        return call.step(op, *inputs, **attrs)

    return rule


def arguments_of(op: Any, given: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    declared = op._schema.arguments
    defaults = {each.name: each.default_value for each in declared}
    return defaults | dict(zip(defaults, given, strict=False)) | dict(named)
