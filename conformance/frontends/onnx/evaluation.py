"""Carries true values and bounds through ONNX nodes."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.core.dtypes import FLOATS
from conformance.core.values import is_narrow, ordinary
from conformance.frontends.onnx import bodies, exact, moves
from conformance.frontends.onnx.node import Node, OfAnyType, Rule
from conformance.frontends.onnx.protos import LEFT_WHOLE, dtype_of, note_on, subgraphs, type_of
from conformance.frontends.onnx.rules import RULES
from conformance.frontends.onnx.rules.quantized.groups import TAKING_CODES, as_it_may_be_fused
from reference.numerics import Array, Bounded, Discrete, Precision, Tracked, domain
from reference.numerics.definition import each_of

Value = Tracked | Array | Bounded | Discrete
# A node beyond its op raises `ValueError`. A user's file may also hold one that is not valid.
BEYOND = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
_OF_WHOLE_NUMBERS_TOO = ("Cast", *TAKING_CODES)
# onnxruntime writes these in ONNX's domain at any opset, with the attributes that ONNX later gave the first.
_EARLY_NORMS = ("LayerNormalization", "SimplifiedLayerNormalization")
# An optimiser fuses these whatever was added to the variance. Our references take nothing negative.
_NORMS_OF_ANY_EPSILON = ("LayerNormalization", "RMSNormalization")
_PLAIN = Precision.of("float32")


def holds_reals(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name or dtype.kind == "c"


def held(array: Array, like: Precision = _PLAIN) -> Tracked | Array:
    """A tensor as a node that computes takes it. Raises `ValueError` for a dtype that has no bounds."""
    if not holds_reals(array.dtype) or is_narrow(array.dtype):
        return array
    domain.require(array.dtype.name in FLOATS, f"it takes {array.dtype}")
    p = like.for_dtype(array.dtype.name)
    return Tracked(p.real("input", array), p)


def evaluated(
    nodes: Iterable[onnx.NodeProto],
    opset: int,
    given: Mapping[str, Value],
    like: Precision = _PLAIN,
) -> dict[str, Value]:
    """With each node's outputs. Each tensor has its own dtype, and what the precision `like` declares.

    Raises `ValueError`, which says why a node has no verdict.
    """
    values = dict(given)
    for node in nodes:
        inputs = [values[name] if name else None for name in node.input]
        if type_of(node) == "If" and not unknown(node, opset):
            found = _branch_taken(node, opset, values)
        else:
            found = outputs_of(node, opset, inputs, like)
        values |= {name: value for name, value in zip(node.output, found, strict=False) if name}
    return values


def _branch_taken(node: onnx.NodeProto, opset: int, outer: Mapping[str, Value]) -> Sequence[Value]:
    holds = _settled(outer[node.input[0]]).item()
    body = attributes(node, opset)["then_branch" if holds else "else_branch"]
    values = evaluated(body.node, opset, {**outer, **constants(body)})
    return [values[each.name] for each in body.output]


@np.errstate(all="ignore")
def outputs_of(
    proto: onnx.NodeProto, opset: int, given: Sequence[Value | None], like: Precision = _PLAIN
) -> Sequence[Value]:
    if why := unknown(proto, opset):
        raise ValueError(why)
    kind, node = type_of(proto), node_of(proto, opset, given, like)
    if kind in moves.PICKS and isinstance(codes := node[0], Bounded) and np.any(codes.bound):
        return _picked_codes(moves.PICKS[kind], node)
    is_to_reals = kind == "Cast" and holds_reals(dtype_of(node.attrs["to"]))
    inputs = [_settled(each, is_to_reals or kind in TAKING_CODES) for each in given]
    is_plain = not any(isinstance(each, Tracked) for each in inputs)
    dtypes = [each.dtype for each in inputs if isinstance(each, np.ndarray)]
    rule = exact.rule_of(proto, not is_plain or any(map(holds_reals, dtypes)))
    if rule and is_plain:  # A table need not be widened to be picked from.
        return exact.applied(rule, replace(node, inputs=inputs))
    node = with_reals_held(replace(node, inputs=inputs))
    if rule:
        return exact.carried(rule, node, kind)
    is_beyond_its_rule = kind in _NORMS_OF_ANY_EPSILON and node.attrs["epsilon"] < 0
    if (kind not in RULES or is_beyond_its_rule) and kind in bodies.FUNCTIONS:
        return _by_its_steps(bodies.steps_of(kind, node), node)
    domain.require(kind in RULES, f"no op of the catalogue is {kind} of reals")
    if not isinstance(RULES[kind], OfAnyType):
        domain.require(all(each.kind != "O" for each in dtypes), f"it is a {kind} of strings")
        if not (any(isinstance(x, Tracked) for x in node.inputs) or kind in _OF_WHOLE_NUMBERS_TOO):
            raise ValueError(f"it is a {kind} of {dtypes[0]}")
    return each_of(as_it_may_be_fused(kind, RULES[kind], node))


def _by_its_steps(body: onnx.FunctionProto, node: Node) -> list[Value]:
    """Its branches are chosen by shapes and attributes, so one that computes can be followed too."""
    opset = next(each.version for each in body.opset_import if not each.domain)
    values = dict(zip(body.input, node.inputs, strict=False))
    for step in body.node:
        if type_of(step) == "If":
            values.update(zip(step.output, _branch_taken(step, opset, values), strict=True))
        else:
            values = evaluated([step], opset, values, node.p)
    return [values[name] for name in body.output[: node.outputs]]


def with_reals_held(node: Node) -> Node:
    """It then has the precision of its first real input."""
    inputs = [held(x, node.p) if isinstance(x, np.ndarray) else x for x in node.inputs]
    first = next((each.p for each in inputs if isinstance(each, Tracked)), node.p)
    return replace(node, inputs=inputs, p=first)


def node_of(
    proto: onnx.NodeProto, opset: int, inputs: Sequence[Any], p: Precision = _PLAIN
) -> Node:
    outputs = max((at + 1 for at, name in enumerate(proto.output) if name), default=1)
    outputs = len(proto.output) if proto.op_type == "Split" else outputs
    return Node(opset, p, inputs, attributes(proto, opset), outputs)


def unknown(node: onnx.NodeProto, opset: int) -> str:
    """Why no input could give this node a verdict, if that is so."""
    kind = type_of(node)
    if kind == node.op_type and not (onnx.defs.has(kind, opset) or kind in _EARLY_NORMS):
        return f"opset {opset} has no {kind}"
    if kind in bodies.FUNCTIONS:
        return ""
    if kind in RULES or exact.rule_of(node, False) or exact.only_moves(node):
        return ""
    if why := note_on(node, LEFT_WHOLE):
        return why
    if kind != node.op_type:
        return f"{kind} is a custom op"
    if any(True for _ in subgraphs(node)):
        return f"{kind} is control flow"
    return f"no op of the catalogue is {kind}"


def attributes(proto: onnx.NodeProto, opset: int) -> dict[str, Any]:
    given = {each.name: _plain(each) for each in proto.attribute}
    return _defaults(proto.op_type, opset) | given if type_of(proto) == proto.op_type else given


@functools.cache
def _defaults(kind: str, opset: int) -> dict[str, Any]:
    kind, opset = (_EARLY_NORMS[0], max(opset, 17)) if kind in _EARLY_NORMS else (kind, opset)
    declared = onnx.defs.get_schema(kind, opset).attributes.items()
    return {name: _plain(each.default_value) for name, each in declared if each.default_value.type}


def _plain(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def _picked_codes(rule: Rule, node: Node) -> list[Bounded]:
    """Whole numbers that rounding leaves open stay so."""
    codes, others = _settled(node[0], may_be_open=True), [*map(_settled, node.inputs[1:])]
    values, bounds = (
        exact.applied(rule, replace(node, inputs=[each, *others]))
        for each in (codes.value, np.broadcast_to(codes.bound, codes.value.shape))
    )
    return [Bounded(a, np.abs(ordinary(a)), b) for a, b in zip(values, bounds, strict=True)]


def _settled(value: Value | None, may_be_open: bool = False) -> Any:
    """Whole numbers and truth values go on only if rounding leaves no choice."""
    if isinstance(value, Bounded) and not value.leeway:
        if may_be_open:
            return value
        if not np.any(value.bound):
            return np.asarray(value.value)
    is_open = isinstance(value, Discrete | Bounded)
    domain.require(not is_open, "it takes a result that has several right answers")
    return value


def constants(graph: onnx.GraphProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
