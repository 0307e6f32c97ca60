"""From the nodes that were built to a case: what is shared, what is an output, and what is dynamic."""

import numpy as np

from conformance.core.dtypes import widened
from conformance.core.graph_case import GraphCase
from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Rejected, Tensor, require
from conformance.graphs.onnx.generating.dynamic import with_every_axis, with_free_axes
from conformance.graphs.onnx.generating.recipes import any_op
from conformance.graphs.onnx.truth import expected
from conformance.graphs.trials import Expectation

MOST_NODES = 14
# Of the tensors that are read: those that become outputs, and those that get another reader.
_SHARES = (*[(0, 0)] * 3, (0.3, 0), (0.6, 0), (0, 0.3), (0, 0.9), (0.15, 0.15))


def share(g: Builder) -> None:
    """Intermediates become outputs or get a second reader, and so do weights that a fold may spoil."""
    exposing, sharing = g.pick(*_SHARES)
    read = {name for node in g.nodes for name in node.inputs}
    for each in g.shuffled([each for each in g.tensors.values() if each.name in read]):
        if not each.is_finite:
            continue
        if each.kind and g.chance(exposing):
            g.expose(each)
        elif len(g.nodes) < MOST_NODES and g.chance(sharing):
            with g.attempt():
                g.expose(_reader_of(g, each))


def _reader_of(g: Builder, x: Tensor) -> Tensor:
    if x.kind:
        return any_op(g, x) if g.chance(0.4) else g.node("Not" if x.dtype == "bool" else "Neg", x)
    require(x.is_constant and (x.is_real or g.chance(0.3)))
    return g.node("Add", operands.like(g, x), x)


def finished(g: Builder, precision: str) -> Expectation:
    """Each tensor that no node reads is an output. Raises `Rejected`."""
    read = {name for node in g.nodes for name in node.inputs}
    ends = [name for node in g.nodes for name in node.outputs if name not in read]
    is_spare = {name: g.tensors[name].outputs[0] != name and g.chance(0.3) for name in ends}
    outputs = tuple(dict.fromkeys([*(name for name in ends if not is_spare[name]), *g.outputs]))
    require(outputs and all(g.tensors[name].is_finite for name in outputs))
    given = [each for each in g.tensors.values() if not each.kind and each.name in read]
    inputs = {each.name: each.array for each in given if not each.is_constant}
    constants = {each.name: each.array for each in given if each.is_constant}
    require(inputs and len(g.nodes) > 1)
    case = GraphCase(g.opset, tuple(g.nodes), inputs, constants, outputs, {}, g.chance(0.2))
    if g.chance(0.7 if g.wants_dynamic_axes else 0.01):
        case = with_every_axis(g, case)
    elif g.chance(0.4):
        case = with_free_axes(g, case)
    g.evaluation.keep({*read, *(name for node in g.nodes for name in node.outputs)})
    try:
        found = expected(case, precision, g.evaluation)
    except ValueError:
        raise Rejected from None
    require(all(np.isfinite(widened(np.asarray(each.value))).all() for each in found.truth.answers))
    require(not found.truth.is_weak)
    return found
