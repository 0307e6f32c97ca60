"""A rewrite that forgets one precondition, and a graph that shows it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.graphs.editing import Rule, rewritten
from conformance.core.graph_case import GraphCase
from conformance.core.op import Axis
from conformance.core.opsets import HOME_OPSET
from reference.numerics import Array
from reports.format.graphs import node_from


@dataclass(frozen=True, eq=False)
class Fault:
    kinds: tuple[str, ...]
    rule: Rule
    witness: GraphCase

    @property
    def name(self) -> str:
        return self.rule.__name__

    def faulty(self, model: bytes) -> bytes:
        return rewritten(model, self.kinds, self.rule, careful=False)

    def careful(self, model: bytes) -> bytes:
        return rewritten(model, self.kinds, self.rule, careful=True)


def fault(
    kinds: str,
    witness: str,
    opset: int = HOME_OPSET,
    axes: Mapping[str, tuple[Axis, ...]] | None = None,
    **tensors: Any,
) -> Callable[[Rule], Fault]:
    """The rule starts at nodes of those `kinds`. Of the witness's tensors, those whose names begin
    with x are inputs, and with y outputs. A tuple is the shape of one with random values.
    """
    nodes, draw = tuple(map(node_from, witness.split(";"))), np.random.default_rng(0)
    given = {name: _array(each, draw) for name, each in tensors.items()}
    inputs = {name: given.pop(name) for name in tensors if name.startswith("x")}
    outputs = tuple(node.name for node in nodes if node.name.startswith("y"))
    case = GraphCase(opset, nodes, inputs, given, outputs, axes or {})
    return lambda rule: Fault(tuple(kinds.split()), rule, case)


def _array(given: Any, draw: np.random.Generator) -> Array:
    array = np.asarray(draw.standard_normal(given) if isinstance(given, tuple) else given)
    return array.astype(np.float32) if array.dtype == np.float64 else array
