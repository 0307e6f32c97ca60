"""An ONNX node with its inputs' values, as the op that recognises it sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from reference.numerics import Definition, Precision, domain
from reference.numerics.definition import Output

_REALS = {1: "float32", 10: "float16", 11: "float64", 16: "bfloat16"}  # By ONNX's numbers.


@dataclass(frozen=True)
class Node:
    """Real inputs are tracked arrays, others are plain ones, and an absent one is None. `attrs` has
    ONNX's defaults too, and `outputs` is how many the graph takes.
    """

    opset: int
    p: Precision
    inputs: Sequence[Any]
    attrs: Mapping[str, Any]
    outputs: int = 1

    def __getitem__(self, at: int) -> Any:
        return self.inputs[at] if at < len(self.inputs) else None

    def plain(self, at: int) -> Any:
        """An input that holds settings, as Python's numbers. An empty one is absent."""
        values = getattr(self[at], "value", self[at])
        if values is None or not values.size:
            return None
        return np.asarray(values, float if values.dtype.kind == "f" else None).tolist()

    def setting(self, name: str, at: int) -> Any:
        """An attribute, or the input that took its place at a later opset."""
        return self.attrs[name] if name in self.attrs else self.plain(at)

    def precision(self, attribute: str) -> Precision | None:
        """That which an attribute names by its element type, if it is given."""
        if not (number := self.attrs.get(attribute)):
            return None
        domain.require(number in _REALS, f"its {attribute} is no type of reals that has bounds")
        return Precision.of(_REALS[number], self.p.operands)


# What the node may give. It raises `ValueError` for a node that goes beyond the op.
Recognition: TypeAlias = Callable[[Node], Output | tuple[Output, ...]]


def same_as(definition: Definition, **attributes: str) -> Recognition:
    """For a node with the op's inputs in their order. `attributes` gives ONNX's name for each of ours."""
    return lambda node: definition.formula(
        node.p, *node.inputs, **{ours: node.attrs[theirs] for ours, theirs in attributes.items()}
    )
