"""Takes a program's calls one by one, and refuses those whose result PyTorch leaves open."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch

from conformance.core.graph_case import writes_in_place
from conformance.frontends.aten.tensors import Tensor, tensor_of
from conformance.graphs.pytorch import calls
from conformance.graphs.pytorch.source import statement
from reference.numerics import Array
from reports.format.graphs import GraphNode

_MOST_ELEMENTS = 1 << 20
_NUMBERS = (
    "input",
    "other",
    "value",
    "source",
    "min",
    "max",
    "alpha",
)  # Operands, among attributes.


class Steps:
    """By itself it is eager PyTorch, which is trusted for shapes and dtypes, and never for values."""

    def __init__(self, given: Mapping[str, Array]) -> None:
        self.tensors = {name: tensor_of(array) for name, array in given.items()}
        self._overlapping: set[str] = set()
        # Whether `reshape` copies depends on strides, which a compiler may choose anew.
        self._maybe_shared: list[Tensor] = []

    def add(self, node: GraphNode) -> None:
        """Raises `ValueError`."""
        line, names = statement(node), {name: self.tensors[name] for name in node.inputs}
        first, *_ = operands = [*names.values()]
        if writes_in_place(node):
            self._check_write(node)
            names[node.name] = first
        try:
            self._execute(line, names)
        except (RuntimeError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"{line} fails: {str(error).splitlines()[0]}") from None
        made: dict[str, Any] = {name: names.get(name) for name in node.outputs if name}
        if not all(torch.is_tensor(t) and t.numel() <= _MOST_ELEMENTS for t in made.values()):
            raise ValueError(f"{line} does not give one small tensor for each name")
        if _is_out_of_range(node, operands, made[node.name]):
            raise ValueError(f"{line} casts a negative number to an unsigned dtype")
        self.tensors |= made
        if node.kind in calls.VIEWS_OR_COPIES:
            self._maybe_shared += [first, *made.values()]
        if node.kind in calls.OVERLAPPING_VIEWS or node.inputs[0] in self._overlapping:
            self._overlapping |= {name for name in made if share_memory(made[name], first)}

    def is_writable(self, name: str) -> bool:
        is_doubtful = any(share_memory(self.tensors[name], each) for each in self._maybe_shared)
        return not (is_doubtful or name in self._overlapping)

    def _execute(self, line: str, names: dict[str, Any]) -> None:
        """What PyTorch warns of is deprecated, so a backend need not take it."""
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always", UserWarning)
            exec(line, {"torch": torch}, names)
        for each in (each for each in said if each.category is UserWarning):
            raise RuntimeError(each.message)

    def _check_write(self, node: GraphNode) -> None:
        target, *operands = (self.tensors[name] for name in node.inputs)
        if not self.is_writable(node.inputs[0]):
            raise ValueError(f"{node} writes to a view that overlaps itself, or that may be a copy")
        for each in operands:
            if share_memory(target, each) and torch.isin(_places(target), _places(each)).any():
                raise ValueError(f"{node} reads what it writes")


def share_memory(first: Tensor, second: Tensor) -> bool:
    return first.untyped_storage() is second.untyped_storage()


def _is_out_of_range(node: GraphNode, operands: list[Tensor], result: Tensor) -> bool:
    is_unsigned = any("uint" in str(each.dtype) for each in (*operands, result))
    numbers = (node.attrs.get(name) for name in _NUMBERS)
    is_negative = any(isinstance(each, int | float) and each < 0 for each in numbers)
    return is_unsigned and is_negative and not result.is_floating_point()


def _places(tensor: Tensor) -> Tensor:
    every = torch.arange(tensor.untyped_storage().nbytes() // tensor.element_size())
    return (
        every.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        .flatten()
        .contiguous()
    )
