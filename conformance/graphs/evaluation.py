"""Carries true values and bounds through ONNX nodes."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.core.dtypes import FLOATS
from conformance.core.node import Node, Recognition
from conformance.graphs import moves, steps
from conformance.ops import CATALOGUE
from reference.bounds import Array, Bounded, Discrete, Precision
from reference.bounds.definition import each_of
from reference.tracked.array import Tracked

Value = Tracked | Array | Bounded | Discrete


@functools.cache
def recognitions() -> dict[str, Recognition]:
    return steps.STEPS | {
        kind: rule for op in CATALOGUE.ops.values() for kind, rule in op.nodes.items()
    }


def held(array: Array, work: Any = None) -> Tracked | Array:
    """A tensor as nodes take it. Raises `ValueError` for reals of a dtype that has no bounds."""
    if array.dtype.kind in "iub":
        return array
    if array.dtype.name not in FLOATS:
        raise ValueError(f"it takes {array.dtype}")
    p = steps.precision(array.dtype.name, work)
    return Tracked(p.real("input", array), p)


def evaluated(
    nodes: Iterable[onnx.NodeProto], opset: int, given: Mapping[str, Value]
) -> dict[str, Value]:
    """With each node's outputs. Raises `ValueError`, which says why a node has no verdict."""
    values = dict(given)
    for node in nodes:
        found = outputs_of(node, opset, [values[name] if name else None for name in node.input])
        values |= {name: value for name, value in zip(node.output, found, strict=False) if name}
    return values


@np.errstate(all="ignore")
def outputs_of(proto: onnx.NodeProto, opset: int, given: Sequence[Value | None]) -> Sequence[Value]:
    kind, inputs = proto.op_type, [_settled(each) for each in given]
    if proto.domain not in ("", "ai.onnx") or not onnx.defs.has(kind, opset):
        raise ValueError(
            f"{proto.domain}.{kind} is a custom op"
            if proto.domain
            else f"opset {opset} has no {kind}"
        )
    reals = [each for each in inputs if isinstance(each, Tracked)]
    attrs = attributes(proto, opset)
    if moves.only_moves(kind, attrs, inputs):
        work = reals[0].p.work if reals else None
        return [
            held(each, work) if isinstance(each, np.ndarray) else each
            for each in moves.moved(proto, opset, inputs)
        ]
    if kind not in recognitions():
        raise ValueError(f"no op of the catalogue is {kind}")
    if not reals and kind != "Cast":
        raise ValueError(f"it is a {kind} of whole numbers")
    p = reals[0].p if reals else Precision.of("float32")
    outputs = max(at for at, name in enumerate(proto.output) if name) + 1
    return each_of(recognitions()[kind](Node(opset, p, inputs, attrs, outputs)))  # type: ignore[return-value]


def attributes(proto: onnx.NodeProto, opset: int) -> dict[str, Any]:
    declared = onnx.defs.get_schema(proto.op_type, opset).attributes
    defaults = {
        name: each.default_value for name, each in declared.items() if each.default_value.type
    }
    return {
        name: _plain(each)
        for name, each in (defaults | {a.name: a for a in proto.attribute}).items()
    }


def _plain(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def _settled(value: Value | None) -> Tracked | Array | None:
    """Whole numbers and truth values go on only if rounding leaves no choice."""
    if isinstance(value, Discrete) or (isinstance(value, Bounded) and np.any(value.bound)):
        raise ValueError("it takes a result that has several right answers")
    return np.asarray(value.value) if isinstance(value, Bounded) else value


def constants(graph: onnx.GraphProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
