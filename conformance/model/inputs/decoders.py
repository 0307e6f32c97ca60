"""Finds the cache of a decoder, and the axes whose sizes go with it.

Exporters name those axes as they please, or not at all, so what the graph does with an input counts first.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import onnx

from conformance.frontends.onnx.protos import type_of
from conformance.model.graph.graph import Graph
from conformance.model.inputs.kinds import element_dtype, is_whole, kind_of
from conformance.model.inputs.uses import Uses, whole_attribute

Axes = Sequence[int | str]
Place = tuple[str, int]  # An input, and one of its axes.
# The parts that an axis may play. The total is the past and the new tokens together.
BATCH, PAST, NEW, TOTAL = "<batch>", "<past>", "<new>", "<total>"
# The inputs at which a fused attention takes its cache, whose last axes are heads, past and head size.
_CACHE_INPUTS = {
    "Attention": (4, 5),
    "com.microsoft.Attention": (4,),
    "com.microsoft.QAttention": (8,),
    "com.microsoft.MultiHeadAttention": (6, 7),
    "com.microsoft.GroupQueryAttention": (3, 4),
}
_CACHE, _MASK = re.compile("past|cache", re.I), re.compile("mask|bias", re.I)
_OF_THE_ENCODER = re.compile("(?<![a-z])enc|cross|memory", re.I)
POSITIONS = re.compile("position|(?<![a-z])pos(?![a-z])", re.I)


def parts_of_axes(uses: Uses, axes: Mapping[str, Axes]) -> dict[Place, str]:
    """The tokens' axes come first, and the masks' last. It is empty unless the model is a decoder."""
    axes = {n: own for n, own in axes.items() if kind_of(uses.graph.inputs[n].type) == "tensor"}
    caches = {n: at for n, own in axes.items() for at in [*_growing_axes(uses, n, own)][:1]}
    others = {
        n: own for n, own in axes.items() if n not in caches and not _OF_THE_ENCODER.search(n)
    }
    masks = [n for n, own in others.items() if own and _is_mask(n, own)]
    wholes = [n for n in others if n not in masks and is_whole(element_dtype(uses.graph.inputs[n]))]
    positions = [n for n in wholes if axes[n] and POSITIONS.search(n)]
    ids = [n for n in wholes if n not in positions and len(axes[n]) == 2]
    embedded = [n for n in others if n not in masks + wholes and len(axes[n]) == 3]
    if not (caches and (tokens := (ids or embedded)[:1])):
        return {}
    found = {(tokens[0], 1): NEW, **{(name, len(axes[name]) - 1): NEW for name in positions}}
    found |= dict.fromkeys(caches.items(), PAST)
    found |= {(name, len(axes[name]) - 2): NEW for name in masks if len(axes[name]) > 2}
    found |= {(name, len(axes[name]) - 1): TOTAL for name in masks}
    # A fixed first axis may be another, as where keys and values come stacked.
    batched = tokens + [n for n in (*positions, *caches, *masks) if isinstance(axes[n][0], str)]
    return found | {(name, 0): BATCH for name in batched if (name, 0) not in found}


def batches_one_token(uses: Uses) -> bool:
    """Whether onnxruntime refuses it a batch of several new tokens after a past."""
    return any(type_of(node) == "com.microsoft.GroupQueryAttention" for node in uses.nodes)


def with_branch_taken(graph: Graph, has_past: bool) -> Graph:
    """A merged decoder has an input that picks its branch. This one's nodes are those of that branch."""
    switches = [
        at
        for at, node in enumerate(graph.nodes)
        if type_of(node) == "If" and not graph.inputs.keys().isdisjoint(node.input)
    ]
    if len(switches) != 1:
        return graph
    (at,) = switches
    body = graph.body(at, "then_branch" if has_past else "else_branch")
    pairs = zip(body.outputs, graph.nodes[at].output, strict=False)
    links = [onnx.helper.make_node("Identity", [a], [b]) for a, b in pairs if a != b]
    nodes = [*graph.nodes[:at], *body.nodes, *links, *graph.nodes[at + 1 :]]
    weights = {name: each.lent(name) for each in (graph, body) for name in each.weights}
    return graph.alike(nodes, graph.inputs.values(), graph.proto.graph.output, weights)


def takes_as_cache(node: onnx.NodeProto, name: str) -> bool:
    """Of a fused attention."""
    return any(node.input[at : at + 1] == [name] for at in _CACHE_INPUTS.get(type_of(node), ()))


def _is_mask(name: str, axes: Axes) -> bool:
    return bool(_MASK.search(name)) or "total" in str(axes[-1])


def _growing_axes(uses: Uses, name: str, axes: Axes) -> Iterator[int]:
    """Those along which new values are joined to the input. An encoder's cache has none."""
    if len(axes) < 3 or _MASK.search(name):
        return
    dynamic = [at for at, axis in enumerate(axes) if at and isinstance(axis, str)]
    likely = [len(axes) - 2] if len(axes) - 2 in dynamic else dynamic[-1:]
    for node, taken in uses.takers(name):
        if takes_as_cache(node, taken):
            yield from {len(axes) - 2}.intersection(dynamic)  # A fixed one is a buffer to fill.
        elif _appends(uses, node, taken) and (
            _CACHE.search(name) or uses.is_given_back(node.output[0])
        ):
            yield from [whole_attribute(node, "axis") % len(axes)] if taken == name else likely


def _appends(uses: Uses, node: onnx.NodeProto, taken: str) -> bool:
    """Whether it puts something that was computed after the tensor."""
    if node.op_type != "Concat" or taken != node.input[0] or taken == (last := node.input[-1]):
        return False
    return last not in uses.stored and last not in uses.graph.inputs
