"""Evaluates a graph in float64, without bounds. Whoever walks it may change what a node gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import onnx

from conformance.core.dtypes import is_float, widened
from conformance.graphs import moves
from conformance.graphs.evaluation import BEYOND, outputs_of
from conformance.graphs.model import Graph
from reference.bounds import Array, Precision
from reference.tracked.array import Tracked

# From a node's place, and the name and value of one of its inputs, what the node is given.
Reading = Callable[[int, str, Array], Array]

# ONNX's own evaluator takes these by their plain formulas, and far sooner than a bound is derived.
_QUICK = {
    "Add",
    "Sub",
    "Mul",
    "Div",
    "MatMul",
    "Gemm",
    "Relu",
    "Tanh",
    "Sqrt",
    "LayerNormalization",
}


def as_it_is(at: int, name: str, array: Array) -> Array:
    return array


def walk(
    graph: Graph, inputs: Mapping[str, Array], reading: Reading = as_it_is
) -> Iterator[tuple[int, dict[str, Array]]]:
    """Each node's place, with its outputs by name. They are missing where no op knows the node.

    What the dict holds when the walk goes on is what later nodes get.
    """
    live = dict(inputs)
    for at, node in enumerate(graph.nodes):
        given = {
            name: reading(at, name, graph.weight(name) if name in graph.weights else live[name])
            for name in graph.reads[at]
            if name in live or name in graph.weights
        }
        found = _outputs(node, graph.opset, given) if len(given) == len(graph.reads[at]) else {}
        del given
        yield at, found
        live |= {name: array for name, array in found.items() if name in graph.readers}
        for name in graph.reads[at]:
            if graph.readers[name][-1] == at:
                live.pop(name, None)


def _outputs(node: onnx.NodeProto, opset: int, given: Mapping[str, Array]) -> dict[str, Array]:
    arrays = [given[name] if name else None for name in node.input]
    try:
        with np.errstate(all="ignore"):
            found = _values(node, opset, arrays)
    except BEYOND:
        return {}
    return {name: array for name, array in zip(node.output, found, strict=False) if name}


def _values(node: onnx.NodeProto, opset: int, given: Sequence[Array | None]) -> Sequence[Array]:
    reals = [each is not None and is_float(each.dtype) for each in given]
    if sum(reals) <= 1 and moves.only_moves(node, any(reals)):
        return moves.run(node, opset, given)  # A table need not be widened to be picked from.
    wide = [each if each is None else widened(each) for each in given]
    if moves.only_moves(node, True) or (any(reals) and not node.domain and node.op_type in _QUICK):
        return moves.run(node, opset, wide)
    p = Precision.of("float32")
    held = [
        Tracked(each, p) if real and each is not None else each
        for each, real in zip(wide, reals, strict=True)
    ]
    values = (np.asarray(getattr(each, "value", each)) for each in outputs_of(node, opset, held))
    return [widened(each) for each in values]
