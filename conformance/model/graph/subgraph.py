"""Some nodes of a graph as an op, so that the one judge can judge them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from conformance.core.case import Case
from conformance.core.dtypes import FLOATS, dtype_under
from conformance.core.op import Input, Op
from conformance.core.values import is_ordinary, ordinary, outline
from conformance.frontends.onnx.evaluation import Value, evaluated, held
from reference.numerics import Answer, Array, Bounded, Definition, Discrete, Precision, domain
from reference.numerics.definition import REQUIRED, answer_of
from reference.numerics.tracked import Tracked


class Subgraph(Definition):
    """Each tensor has a dtype of its own, so of the precision only what it declares counts."""

    def __init__(
        self,
        nodes: Sequence[onnx.NodeProto],
        opset: int,
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> None:
        self.name = " + ".join(dict.fromkeys(node.op_type for node in nodes))
        self.inputs, self.attributes = dict.fromkeys(inputs, REQUIRED), {}
        self.nodes, self.opset, self.outputs = nodes, opset, outputs

    def answers(self, precision: Precision, /, *inputs: Any, **named: Any) -> tuple[Answer, ...]:
        values = evaluated(self.nodes, self.opset, named, precision)
        return tuple(answer_from(values[name]) for name in self.outputs)


def case_of(
    nodes: Sequence[onnx.NodeProto],
    opset: int,
    inputs: Mapping[str, Array],
    outputs: Sequence[str],
    kind: type[Subgraph] = Subgraph,
) -> Case:
    op = Op(
        kind(nodes, opset, list(inputs), outputs),
        dict.fromkeys(inputs, Input()),
        (),
        lambda draw: {},
    )
    reals = [array.dtype.name for array in inputs.values() if array.dtype.name in FLOATS]
    return Case(op, reals[0] if reals else "float32", inputs, {})


def answer_from(value: Value) -> Answer:
    value = held(value) if isinstance(value, np.ndarray) else value
    if isinstance(value, Tracked):
        found = answer_of(value)
        assert isinstance(found, Bounded)
        return replace(found, dtype=dtype_under(value.p).name)
    if isinstance(value, Discrete):
        return value
    found = value if isinstance(value, Bounded) else Bounded(value, value, np.zeros(value.shape))
    found = replace(found, value=ordinary(found.value))
    domain.require(is_ordinary(found.value.dtype), f"it gives {outline(found.value)}")
    return found
