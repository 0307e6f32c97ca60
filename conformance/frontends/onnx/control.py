"""What If, Loop, Scan and SequenceMap mean: which bodies they run, on what, and what they then give.

A `Machine` carries the steps out. One may work out their values, and another write them down as nodes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import onnx
from numpy.lib.array_utils import normalize_axis_index

from conformance.core.values import as_value
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.evaluation import node_of
from conformance.frontends.onnx.node import Node
from conformance.frontends.onnx.protos import dtype_of, type_of
from reference.numerics import Array, domain

Tensor = Any  # Whatever stands for one in the machine.


class Machine(Protocol):
    def constant(self, array: Array) -> Tensor: ...

    def moved(self, kind: str, *inputs: Tensor, **attributes: Any) -> Tensor:
        """The output of a node of ONNX's that only moves data."""

    def value(self, tensor: Tensor) -> Array: ...

    def decided(self, tensor: Tensor) -> Array:
        """The value of a tensor on which the next steps depend."""

    def body(self, name: str, inputs: Sequence[Tensor], iteration: int | None) -> list[Tensor]:
        """The outputs of the subgraph of this attribute."""

    def doubt(self, why: str) -> None:
        """Other steps than these may be right too."""


def has_steps(node: onnx.NodeProto) -> bool:
    """An If whose branches only move data is itself a node that does."""
    return type_of(node) in _MEANINGS and not exact.only_moves(node)


def stepped(
    proto: onnx.NodeProto, opset: int, inputs: Sequence[Tensor], machine: Machine
) -> list[Tensor]:
    """The node's outputs. An absent input is None. Raises `ValueError` where ONNX gives no answer."""
    domain.require(onnx.defs.has(proto.op_type, opset), f"opset {opset} has no {proto.op_type}")
    node = node_of(proto, opset, inputs)
    for name, declared in onnx.defs.get_schema(proto.op_type, opset).attributes.items():
        domain.require(
            name in node.attrs or not declared.required, f"it lacks the attribute {name}"
        )
    found = _MEANINGS[proto.op_type](node, machine)
    domain.require(len(found) >= len(proto.output), "it has more outputs than its body gives")
    return found


def _if(node: Node, machine: Machine) -> list[Tensor]:
    holds = _number(machine, node[0], "condition")
    return machine.body("then_branch" if holds else "else_branch", [], None)


def _loop(node: Node, machine: Machine) -> list[Tensor]:
    body, state = node.attrs["body"], list(node.inputs[2:])
    _check_body(body, 2 + len(state), 1 + len(state))
    most = math.inf if node[0] is None else _number(machine, node[0], "trip count")
    condition, rows = node[1], list[list[Tensor]]()
    while len(rows) < most and (condition is None or _number(machine, condition, "condition")):
        given = (np.int64(len(rows)), np.True_)
        counters = [
            machine.constant(np.full([1] * len(_declared_shape(declared)), number))
            for declared, number in zip(body.input, given, strict=False)
        ]
        condition, *found = machine.body("body", [*counters, *state], len(rows))
        state = found[: len(state)]
        rows.append(found[len(state) :])
    if node[1] is None and len(rows) < most:
        machine.doubt("ONNX's text has a Loop without a condition ignore its body's")
    if not rows:
        return state + [_no_rows(machine, each) for each in body.output[1 + len(state) :]]
    return state + [_stacked(node, machine, each, 0) for each in zip(*rows, strict=True)]


def _scan(node: Node, machine: Machine) -> list[Tensor]:
    return _scan_along(node, machine) if node.opset > 8 else _scan_of_batches(node, machine)


def _scan_along(node: Node, machine: Machine) -> list[Tensor]:
    body, count = node.attrs["body"], node.attrs["num_scan_inputs"]
    domain.require(0 < count <= len(node.inputs), "its num_scan_inputs is not that of its inputs")
    state, scanned = list(node.inputs[:-count]), node.inputs[-count:]
    _check_body(body, len(node.inputs), len(state))
    axes, backward = _flags(node, "input", count)
    ways = zip(*_flags(node, "output", len(body.output) - len(state)), strict=True)
    lengths = {_length(machine, x, axis) for x, axis in zip(scanned, axes, strict=True)}
    domain.require(len(lengths) == 1, "its scanned inputs differ in length")
    length, rows = lengths.pop(), []
    domain.require(length, "it has nothing to scan on these inputs")
    for at in range(length):
        slices = [
            _picked(machine, x, length - 1 - at if is_backward else at, axis)
            for x, axis, is_backward in zip(scanned, axes, backward, strict=True)
        ]
        found = machine.body("body", [*state, *slices], at)
        state = found[: len(state)]
        rows.append(found[len(state) :])
    return state + [
        _stacked(node, machine, each[::-1] if is_backward else each, axis)
        for each, (axis, is_backward) in zip(zip(*rows, strict=True), ways, strict=True)
    ]


def _scan_of_batches(node: Node, machine: Machine) -> list[Tensor]:
    """At opset 8, every input has a first axis of which each place is scanned by itself."""
    lengths, *inputs = node.inputs
    if lengths is not None:
        is_full = (machine.decided(lengths) == _length(machine, inputs[-1], 1)).all()
        domain.require(is_full, "ONNX does not say what pads its shorter sequences")
    attrs = {**node.attrs, "scan_input_directions": node.attrs.get("directions")}
    rows = [
        _scan_along(
            replace(node, inputs=[_picked(machine, x, at, 0) for x in inputs], attrs=attrs), machine
        )
        for at in range(_length(machine, inputs[-1], 0))
    ]
    domain.require(rows, "it has nothing to scan on these inputs")
    return [_stacked(node, machine, each, 0) for each in zip(*rows, strict=True)]


def _sequence_map(node: Node, machine: Machine) -> list[Tensor]:
    body = node.attrs["body"]
    _check_body(body, len(node.inputs), 0)
    are_sequences = [isinstance(as_value(machine.value(x)), list) for x in node.inputs]
    lengths = {
        _number(machine, machine.moved("SequenceLength", x), "length")
        for x, is_sequence in zip(node.inputs, are_sequences, strict=True)
        if is_sequence
    }
    domain.require(len(lengths) == 1, "its sequences differ in length")
    rows = []
    for at in range(lengths.pop()):
        place = machine.constant(np.array(at, np.int64))
        members = [
            machine.moved("SequenceAt", x, place) if is_sequence else x
            for x, is_sequence in zip(node.inputs, are_sequences, strict=True)
        ]
        rows.append(machine.body("body", members, at))
    if not rows:
        return [machine.moved("SequenceEmpty", dtype=_element_type(each)) for each in body.output]
    return [machine.moved("SequenceConstruct", *each) for each in zip(*rows, strict=True)]


def _check_body(body: onnx.GraphProto, inputs: int, least_outputs: int) -> None:
    domain.require(len(body.input) == inputs, f"its body must take {inputs} inputs")
    domain.require(len(body.output) >= least_outputs, f"its body must give {least_outputs} outputs")


def _flags(node: Node, side: str, count: int) -> tuple[list[int], list[int]]:
    """The axis and the direction of each scanned input or output."""
    axes, directions = (
        node.attrs.get(f"scan_{side}_{name}") or [0] * count for name in ("axes", "directions")
    )
    is_valid = len(axes) == len(directions) == count and set(directions) <= {0, 1}
    domain.require(is_valid, f"it needs an axis, and a direction of 0 or 1, for each scan {side}")
    return axes, directions


def _number(machine: Machine, tensor: Tensor, name: str) -> Any:
    domain.require(tensor is not None, f"it lacks its {name}")
    value = machine.decided(tensor)
    domain.require(value.size == 1, f"its {name} has {value.size} elements, and must have one")
    return value.item()


def _length(machine: Machine, tensor: Tensor, axis: int) -> int:
    shape = machine.decided(machine.moved("Shape", tensor))
    domain.require(-len(shape) <= axis < len(shape), f"a scanned input has no axis {axis}")
    return int(shape[normalize_axis_index(axis, len(shape))])


def _picked(machine: Machine, tensor: Tensor, at: int, axis: int) -> Tensor:
    return machine.moved("Gather", tensor, machine.constant(np.array(at, np.int64)), axis=axis)


def _stacked(node: Node, machine: Machine, tensors: Sequence[Tensor], axis: int) -> Tensor:
    if node.opset < 13:
        rows = [machine.moved("Unsqueeze", each, axes=[axis]) for each in tensors]
    else:
        axes = machine.constant(np.array([axis], np.int64))
        rows = [machine.moved("Unsqueeze", each, axes) for each in tensors]
    return machine.moved("Concat", *rows, axis=axis)


def _no_rows(machine: Machine, declared: onnx.ValueInfoProto) -> Tensor:
    machine.doubt("ONNX does not say what shape the scan outputs of no iteration have")
    dtype = dtype_of(_element_type(declared))
    return machine.constant(np.empty([0, *_declared_shape(declared)], dtype))


def _declared_shape(declared: onnx.ValueInfoProto) -> list[int]:
    return [max(axis.dim_value, 0) for axis in declared.type.tensor_type.shape.dim]


def _element_type(declared: onnx.ValueInfoProto) -> int:
    found: int = declared.type.tensor_type.elem_type
    domain.require(found, f"it runs zero times, and {declared.name} has no declared type")
    return found


_MEANINGS: dict[str, Callable[[Node, Machine], list[Tensor]]] = {
    "If": _if,
    "Loop": _loop,
    "Scan": _scan,
    "SequenceMap": _sequence_map,
}
