"""An ONNX node with its inputs' values, and the op that it is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.shared.quantization import settled

_REALS = {1: "float32", 10: "float16", 11: "float64", 16: "bfloat16"}  # By ONNX's numbers.
# These change no value. Any other attribute that an op lacks must be off.
_IDLE = {"consumed_inputs", "broadcast"}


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

    def codes(self, at: int) -> Array:
        """An input of whole numbers, which rounding must not have left open."""
        return settled(f"input {at}", self[at])

    def precision(self, attribute: str) -> Precision | None:
        """That which an attribute names by its element type, if it is given."""
        if not (number := self.attrs.get(attribute)):
            return None
        domain.require(number in _REALS, f"its {attribute} is no type of reals that has bounds")
        return self.p.for_dtype(_REALS[number])

    def constant(self, number: float) -> Tracked:
        return Tracked.constant(self.p, number)

    def step(self, op: Definition, *inputs: Any, **attrs: Any) -> Any:
        """What an op gives, as one step of a node that is made of several."""
        return op.formula(self.p, *inputs, **attrs)

    def evaluated(self, found: Any) -> Any:
        """What a rule gave, with its call of an op made."""
        if not isinstance(found, OpCall):
            return found
        return found.op.formula(found.p or self.p, *found.inputs, **found.attrs)


@dataclass(frozen=True)
class OpCall:
    """A node that is one op. A ledger entry can match it as it does a case."""

    op: Definition
    inputs: Sequence[Any]
    attrs: Mapping[str, Any]
    p: Precision | None = None  # Unless it is the node's.

    def under(self, p: Precision) -> "OpCall":
        return replace(self, p=p)


# It gives an `OpCall`, an output, or a tuple of outputs. It raises `ValueError` where there is no answer.
Rule: TypeAlias = Callable[[Node], Any]


@dataclass(frozen=True)
class OfAnyType:
    """A rule that also takes strings, and a node that is given no reals."""

    rule: Rule

    def __call__(self, node: Node) -> Any:
        return self.rule(node)


def call(op: Definition, *inputs: Any, **attrs: Any) -> OpCall:
    return OpCall(op, inputs, attrs)


def same_as(op: Definition, **theirs: str) -> Rule:
    """For a node with the op's inputs in their order. `theirs` has ONNX's names where ours differ."""
    names = {name: theirs.get(name, name) for name in op.attributes}

    def rule(node: Node) -> OpCall:
        for name in sorted(node.attrs.keys() - {*names.values(), *_IDLE}):
            domain.require(not node.attrs[name], f"{op.name} has no {name}")
        attrs = {ours: node.attrs[its] for ours, its in names.items() if its in node.attrs}
        return OpCall(op, node.inputs, attrs)

    return rule
