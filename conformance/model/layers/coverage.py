"""What an inspection checked and what it did not: in nodes, in arithmetic, and at the outputs."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import onnx

from conformance.core.dtypes import is_float, rounded
from conformance.core.errors import folded
from conformance.core.values import flattened
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.protos import inner_nodes, subgraphs, type_of
from conformance.model.graph.graph import fixed_shape
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.distance import distance, numbers
from conformance.model.layers.survey import Survey
from reference.numerics import Array
from reports.format.layers import Counts, Coverage

Shapes = Mapping[str, tuple[int, ...]]
_LOST = 0.25
_PRODUCT = re.compile("MatMul|Gemm|Conv|Einsum|Attention|LSTM|GRU|RNN")


def before_any_run(model: ModelWithInputs) -> Counts:
    return Counts(unjudged=sum(map(_count, model.graph.nodes)))


def counts(survey: Survey) -> Counts:
    """The nodes inside a subgraph count as their node does."""
    model, left, found = survey.model, _unjudged(survey), Counter[str]()
    for at, node in enumerate(model.graph.nodes):
        fate = "unjudged" if at in left else "judged" if model.computes[at] else "moved"
        found[fate] += _count(node)
    return Counts(**found)


def _count(node: onnx.NodeProto) -> int:
    return 1 + len([*inner_nodes(node)])


def coverage(survey: Survey, trusted: Collection[str]) -> Coverage:
    """`trusted` are the types of node that the user takes on trust, with or without their domains."""
    model, left, words = survey.model, _unjudged(survey), set(map(folded, trusted))
    untrusted, on_trust = dict[str, tuple[str, ...]](), dict[str, tuple[str, ...]]()
    for node in (model.graph.nodes[at] for at in sorted(left)):
        names = on_trust if words & {folded(type_of(node)), folded(node.op_type)} else untrusted
        names[type_of(node)] = (*names.get(type_of(node), ()), node.name)
    shapes, nodes = _shapes(model.graph.proto.graph, model.types, survey.shapes), model.graph.nodes
    work = {at: _operations(node, shapes) for at, node in enumerate(nodes) if model.computes[at]}
    judged = sum(work[at] for at in work.keys() - left)
    return Coverage(sum(work.values()), judged, untrusted, on_trust)


def _unjudged(survey: Survey) -> set[int]:
    """A node that only moves data shares its layer's fate if nothing there computes."""
    computes, found = survey.model.computes, set(range(len(survey.model.computes)))
    for each in survey.layers:
        nodes = each.layer.nodes
        left = {at for at in nodes if computes[at]} or {each.layer.last}
        found -= set(nodes) - left if each.verdict.why else set(nodes)
    return found


def _shapes(
    body: onnx.GraphProto, types: Mapping[str, onnx.ValueInfoProto], seen: Shapes
) -> dict[str, tuple[int, ...]]:
    """Where neither the run nor ONNX tells, a tensor is taken to be shaped as its node's first input."""
    found = {name: shape for name in types if (shape := fixed_shape(types[name])) is not None}
    found |= {tensor.name: tuple(tensor.dims) for tensor in body.initializer} | dict(seen)
    for node in body.node:
        first = found.get(node.input[0], ()) if node.input else ()
        found |= {name: first for name in node.output if name not in found}
    return found


def _operations(node: onnx.NodeProto, shapes: Shapes) -> int:
    """A product counts its multiplications, and any other node its elements. Products are told by their
    names, so that those of quantized and fused nodes count too.
    """
    if bodies := [*subgraphs(node)]:
        return sum(_inside(body, shapes) for body in bodies)
    first, *others = [shapes.get(name, ()) for name in node.input if name] or [()]
    result = max((math.prod(shapes.get(name, ())) for name in node.output), default=0)
    matrices, kind = [each for each in others if len(each) > 1], node.op_type
    if not (matrices and first and _PRODUCT.search(kind)):
        return max(result, math.prod(first))
    if "Conv" in kind:
        return (math.prod(first) if "Transpose" in kind else result) * math.prod(matrices[0][1:])
    if "Gemm" in kind or kind.endswith("NBits"):
        return result * first[-1]
    return math.prod(first[:-1]) * sum(math.prod(each[-2:]) for each in matrices)


def _inside(body: onnx.GraphProto, outer: Shapes) -> int:
    types = {each.name: each for each in (*body.input, *body.value_info, *body.output)}
    shapes = _shapes(body, types, outer)
    return sum(_operations(node, shapes) for node in body.node if not exact.only_moves(node))


def empty_outputs(survey: Survey) -> Iterator[str]:
    """A phrase for each output that is no evidence, or that rounding has lost."""
    model, graph = survey.model, survey.model.graph
    names = [n for n in graph.outputs if n in survey.watched and not model.is_constant(n)]
    outputs = {name: numbers(survey.outputs[name]) for name in names}
    reals = {name: each for name, each in outputs.items() if is_float(each.dtype)}
    is_dead = len(reals) == len(outputs) and not any(each.any() for each in reals.values())
    for name, each in outputs.items():
        if not each.size:
            yield f"the output {name} is empty"
        elif name not in reals:
            continue
        elif not np.isfinite(each).any():
            yield f"the output {name} has no finite value"
        elif (is_dead or model.is_generated) and not each.any():
            yield f"the output {name} is all 0"
        elif not survey.deviating and _is_lost(flattened(survey.outputs[name]), survey.exact[name]):
            yield f"rounding or overflow has cost the output {name} all of its digits"


def _is_lost(actual: Array, true: Array) -> bool:
    """Each layer may be right, and the graph still too much for its dtype."""
    return distance(actual, rounded(flattened(true), actual.dtype.name)) > _LOST
