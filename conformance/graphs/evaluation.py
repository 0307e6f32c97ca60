"""Carries true values and bounds through ONNX nodes."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.core.dtypes import FLOATS, is_float
from conformance.core.node import Node, Recognition
from conformance.graphs import composed, moves, steps
from conformance.graphs.model import subgraphs
from conformance.ops import CATALOGUE
from reference.bounds import Array, Bounded, Discrete, Format, Precision
from reference.bounds.definition import each_of
from reference.tracked.array import Tracked

Value = Tracked | Array | Bounded | Discrete
# A node beyond its op raises `ValueError`. A user's file may also hold one that is not valid.
BEYOND = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
_QUANTIZED = re.compile("[qQ]uantize|QLinear|Integer")


@functools.cache
def recognitions() -> dict[str, Recognition]:
    own = {kind: rule for op in CATALOGUE.ops.values() for kind, rule in op.nodes.items()}
    return steps.STEPS | composed.COMPOSED | own


def held(array: Array) -> Tracked | Array:
    """A tensor as a node that computes takes it. Raises `ValueError` for a dtype that has no bounds."""
    if array.dtype.kind in "iub":
        return array
    if array.dtype.name not in FLOATS:
        raise ValueError(f"it takes {array.dtype}")
    p = Precision.of(array.dtype.name)
    return Tracked(p.real("input", array), p)


def evaluated(
    nodes: Iterable[onnx.NodeProto],
    opset: int,
    given: Mapping[str, Value],
    operands: Format | None = None,
) -> dict[str, Value]:
    """With each node's outputs. Raises `ValueError`, which says why a node has no verdict."""
    values = dict(given)
    for node in nodes:
        inputs = [values[name] if name else None for name in node.input]
        found = outputs_of(node, opset, inputs, operands)
        values |= {name: value for name, value in zip(node.output, found, strict=False) if name}
    return values


@np.errstate(all="ignore")
def outputs_of(
    proto: onnx.NodeProto, opset: int, given: Sequence[Value | None], operands: Format | None = None
) -> Sequence[Value]:
    kind, inputs = proto.op_type, [_settled(each) for each in given]
    if why := unknown(proto, opset):
        raise ValueError(why)
    is_plain = not any(isinstance(each, Tracked) for each in inputs)
    takes_reals = not is_plain or any(
        isinstance(x, np.ndarray) and is_float(x.dtype) for x in inputs
    )
    is_move = moves.only_moves(proto, takes_reals)
    if not (is_move and is_plain):  # A table need not be widened to be picked from.
        inputs = [held(each) if isinstance(each, np.ndarray) else each for each in inputs]
    if is_move:
        return moves.moved(proto, opset, inputs)
    if operands:
        inputs = [
            replace(x, p=replace(x.p, operands=operands)) if isinstance(x, Tracked) else x
            for x in inputs
        ]
    reals, attrs = [each for each in inputs if isinstance(each, Tracked)], attributes(proto, opset)
    if kind not in recognitions():
        raise ValueError(f"no op of the catalogue is {kind} of reals")
    if not reals and kind != "Cast":
        raise ValueError(f"it is a {kind} of whole numbers")
    p = reals[0].p if reals else Precision.of("float32")
    outputs = max(at for at, name in enumerate(proto.output) if name) + 1
    return each_of(recognitions()[kind](Node(opset, p, inputs, attrs, outputs)))  # type: ignore[return-value]


def unknown(node: onnx.NodeProto, opset: int) -> str:
    """Why no input could give this node a verdict, if that is so."""
    kind = node.op_type
    if node.domain not in ("", "ai.onnx"):
        return f"{node.domain}.{kind} is a custom op"
    if not onnx.defs.has(kind, opset):
        return f"opset {opset} has no {kind}"
    if any(True for _ in subgraphs(node)):
        return f"{kind} is control flow"
    if _QUANTIZED.search(kind):
        return f"{kind} is quantized"
    is_known = kind in recognitions() or moves.only_moves(node, False)
    return "" if is_known else f"no op of the catalogue is {kind}"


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
