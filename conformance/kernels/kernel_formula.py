"""How `check_kernel` calls a formula and its kernel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils import _pytree

from conformance.frontends.aten.tensors import PACKED, Tensor, dtype_of, tensors_in
from conformance.kernels.formula import Formula


@dataclass(frozen=True)
class Passing:
    """`plain` names the inputs that stand for a number or a list of numbers, each with its type.

    The formula gets a copy of each that is `scratch`. If it returns what the kernel writes to buffers,
    its results are `copied_to` those.
    """

    plain: Mapping[str, type] = field(default_factory=dict)
    scratch: tuple[str, ...] = ()
    copied_to: tuple[str, ...] = ()


class KernelFormula(Formula):
    """It tells the formula from the kernel by identity, so the two must be different objects."""

    def __init__(
        self,
        function: Callable[..., Any],
        given: Sequence[Any],
        named: Mapping[str, Any],
        passing: Passing,
    ) -> None:
        super().__init__(function, given, named)
        self.passing = passing

    def arguments(self, tensors: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """By position and by name, with these in place of the examples' tensors."""
        leaves = list(self._leaves)
        for name, place in self._places.items():
            dtype = leaves[place].dtype
            leaves[place] = (
                tensors[name].view(dtype) if dtype_of(dtype) == PACKED else tensors[name]
            )
        given, named = _pytree.tree_unflatten(leaves, self._structure)
        return given, named

    def with_plain_values(self, tensors: Mapping[str, Tensor]) -> dict[str, Any]:
        plain = self.passing.plain
        return dict(tensors) | {name: _plain(tensors[name], kind) for name, kind in plain.items()}

    def asking_for(self, names: Sequence[str]) -> "KernelFormula":
        """The same, but that just these examples require a gradient."""
        tensors = {k: v.detach().requires_grad_(k in names) for k, v in self.tensors.items()}
        return KernelFormula(self.function, *self.arguments(tensors), self.passing)

    def apply(self, function: Callable[..., Any], tensors: Mapping[str, Tensor]) -> Any:
        flagged = {k: tensors[k].requires_grad_(v.requires_grad) for k, v in self.tensors.items()}
        return self.call(function, flagged, as_formula=function is self.function)

    def call(
        self, function: Callable[..., Any], tensors: Mapping[str, Tensor], as_formula: bool
    ) -> Any:
        copies = {
            k: v.clone() for k, v in tensors.items() if as_formula and k in self.passing.scratch
        }
        given, named = self.arguments(self.with_plain_values({**tensors, **copies}))
        result = function(*given, **named)
        if not (as_formula and self.passing.copied_to):
            return result
        with torch.no_grad():
            for name, each in zip(self.passing.copied_to, tensors_in(result), strict=True):
                tensors[name].copy_(each)
        return None


def _plain(tensor: Tensor, kind: type) -> Any:
    return kind(each.item() for each in tensor) if tensor.ndim else tensor.item()
