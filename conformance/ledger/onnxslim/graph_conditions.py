"""What onnxslim's rewrites forget to check."""

from collections.abc import Mapping

import numpy as np

from conformance.core.dtypes import widened
from conformance.ledger.patterns import Match
from reports.format.graphs import GraphNode


def is_a_vector_off_the_channels(match: Match, tensor: str, other: str) -> bool:
    """It has one long axis, and does not broadcast as a value for each of the other's channels."""
    shape, rank = match[tensor].shape, match[other].ndim
    long = [at + rank - len(shape) for at, size in enumerate(shape) if size > 1]
    return len(long) == 1 and (long != [1] or len(shape) > rank)


def ends_in_the_same_size(match: Match, tensor: str, other: str) -> bool:
    return match[tensor].shape[-1:] == match[other].shape[-1:]


def differs_only_in_absent_inputs(match: Match, tensor: str, other: str) -> bool:
    """The two nodes take the same tensors, at other places."""
    nodes = match.node(tensor), match.node(other)
    places = [[at for at, name in enumerate(each.inputs) if name] for each in nodes]
    is_as_long = len(nodes[0].inputs) == len(nodes[1].inputs)
    return is_as_long and places[0] != places[1] and _look_alike(match, *nodes)


def differs_only_in_its_outputs(match: Match, tensor: str, other: str) -> bool:
    nodes = match.node(tensor), match.node(other)
    places = [[at for at, name in enumerate(each.outputs) if name] for each in nodes]
    return places[0] != places[1] and _look_alike(match, *nodes)


def _look_alike(match: Match, node: GraphNode, twin: GraphNode) -> bool:
    """As onnxslim compares them: constants by their values, and without the absent inputs."""
    wiring, given = match.wiring, [[*filter(None, each.inputs)] for each in (node, twin)]
    if (node.kind, node.attrs, len(given[0])) != (twin.kind, twin.attrs, len(given[1])):
        return False
    return all(
        a == b
        or ({a, b} <= wiring.constants and np.array_equal(wiring.values[a], wiring.values[b]))
        for a, b in zip(*given, strict=True)
    )


def is_split_unevenly(match: Match, tensor: str, other: str) -> bool:
    """The parts that the other tensor's Split makes of it differ in length."""
    node = match.node(other)
    return bool(match[tensor].shape[node.attrs.get("axis", 0)] % len(node.outputs))


def gives_one_output_to_nodes_and_one_to_the_caller(match: Match, tensor: str) -> bool:
    """Its node has several outputs. A node reads one, and another is only an output of the graph."""
    outputs, wiring = {*match.node(tensor).outputs}, match.wiring
    read = outputs & wiring.readers.keys()
    return bool(read and (outputs - read).intersection(wiring.outputs))


def broadcasts_an_open_axis(match: Match, tensor: str) -> bool:
    """Its node takes a tensor with a dynamic axis, beside another."""
    inputs = {*match.node(tensor).inputs}
    return len(inputs) > 1 and not inputs.isdisjoint(match.wiring.dynamic)


def starts_before_the_first_element(match: Match, tensor: str) -> bool:
    """Its Slice has a negative start that ONNX clamps."""
    values, (x, starts, _, axes, *_) = match.wiring.values, (*match.node(tensor).inputs, "")
    sizes = np.take(values[x].shape, values[axes] if axes else np.arange(values[starts].size))
    return bool(np.any(values[starts] < -sizes))


def is_inexact_in_whole_numbers(match: Match, tensor: str) -> bool:
    """Its node meets a fraction, rounds a negative quotient, or is a Cast that changes a value."""
    node, wiring = match.node(tensor), match.wiring
    result, *given = (widened(wiring.values[name]) for name in (node.name, *node.inputs))
    if any(np.any(each.astype(np.float64) % 1) for each in (result, *given)):
        return True
    if node.kind == "Div":
        return bool(np.any(given[0] // given[1] != result))
    return node.kind == "Cast" and bool(np.any(given[0] != result))


def orders_its_result_unlike_its_labels(match: Match, tensor: str) -> bool:
    """Its Einsum names no result, and its free labels do not appear in the alphabet's order. Or the
    result that it names has an ellipsis after a label.
    """
    operands, arrow, result = str(match.node(tensor).attrs["equation"]).partition("->")
    free = [label for label in operands if label.isalpha() and operands.count(label) == 1]
    return result.strip().find("...") > 0 if arrow else free != sorted(free)


def some_axis_is_named_unk(match: Match) -> bool:
    """An input of the graph has an axis with a name such as ONNX's shape inference makes up."""
    wiring = match.wiring
    named = wiring.dynamic if isinstance(wiring.dynamic, Mapping) else {}
    inputs = named.keys() - wiring.writers.keys()
    return any(str(axis).startswith("unk__") for name in inputs for axis in named[name])
