"""One call of an ATen op, as its rule sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import torch

from conformance.frontends.aten.shadows import Shadows
from conformance.frontends.aten.tensors import Tensor
from reference.numerics import Precision
from reference.numerics.arithmetic import cast
from reference.numerics.named import wide
from reference.numerics.tracked import Tracked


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

    @cached_property
    def wide(self) -> Precision:
        """That of the steps inside a named op, such as a softmax."""
        return wide(self.p)

    def operand(self, name: str, p: Precision | None = None) -> Tracked:
        return self.tracked(self[name], p)

    def optional(self, name: str, p: Precision | None = None) -> Tracked | None:
        return None if self[name] is None else self.operand(name, p)

    def tracked(self, value: Tensor | float, p: Precision | None = None) -> Tracked:
        """In the result's precision, or in `p`."""
        if isinstance(value, torch.Tensor):
            return cast(self._read(value), p or self.p)
        return Tracked.constant(p or self.p, value)

    def own(self, name: str) -> Tracked:
        """In its own precision."""
        return self._read(self[name])

    def _read(self, tensor: Tensor) -> Tracked:
        """Whole numbers are held as if in float64, which rounds those past 2⁵³."""
        found = self.shadows.read(tensor)
        if tensor.is_floating_point() or not (long := found.size >= 2**53).any():
            return found
        return found.within(long * found.p.u * found.size)


Rule: TypeAlias = Callable[[Call], Tracked | Sequence[Tracked | None]]


def arguments_of(op: Any, given: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    declared = op._schema.arguments
    defaults = {each.name: each.default_value for each in declared}
    return defaults | dict(zip(defaults, given, strict=False)) | dict(named)
