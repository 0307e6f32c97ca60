"""Other sizes for the dynamic axes, to try where a node fails on the present ones."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import onnx

from conformance.model.inputs.decoders import BATCH, NEW, PAST, TOTAL, Place, takes_as_cache
from conformance.model.inputs.kinds import element_dtype
from conformance.model.inputs.shapes import Shape, Sizing
from conformance.model.inputs.trial import Failure
from conformance.model.inputs.uses import Uses, whole_attribute

Sizes = dict[int, int]  # By axis, counted from the last, which is -1.
_ROOMY = 64  # A multiple of most strides, and longer than most windows.
_MOST_BAKED = 512  # A larger number is more likely a product of sizes, and costs much to try.


def resizings(uses: Uses, sizing: Sizing, failure: Failure) -> Iterator[Sizing]:
    """The likeliest first."""
    labels = {
        axis: at
        for name, at in sizing.free
        if name in failure.sources and isinstance(axis := sizing.axes[name][at], str)
    }
    yield from () if sizing.parts else _to_fit_a_reshape(sizing, labels, failure.wanted)
    yield from _to_fit_the_node(uses, sizing, failure)
    places = [
        (name, at)
        for name, at in sizing.free
        if name in failure.sources and at and PAST not in sizing.axes[name]
    ]
    if sizing.parts:
        for place in (place for place in places if place not in sizing.parts):
            yield _changed(sizing, {place: TOTAL})
        if NEW not in sizing.settled:
            yield _settled(sizing, {NEW: 1})
    for size, (name, at) in itertools.product(_related_sizes(sizing), places):
        if (label := sizing.axes[name][at]) != NEW:
            namesakes = [(n, k) for n, k in sizing.free if sizing.axes[n][k] == label]
            yield _changed(sizing, dict.fromkeys(namesakes, size))
            yield _changed(sizing, {(name, at): size})
    short = [label for label, at in labels.items() if at and sizing.sizes[label] < _ROOMY]
    if short and len(short) <= 3 and not sizing.parts:
        yield _settled(sizing, dict.fromkeys(short, _ROOMY))


def _to_fit_a_reshape(sizing: Sizing, labels: Mapping[str, int], wanted: Shape) -> Iterator[Sizing]:
    """Its shape may hold the sizes that the model was exported at. `labels` come with their places."""
    likely = {at: size for at, size in enumerate(wanted) if 0 < size <= _MOST_BAKED}
    yield _settled(sizing, {label: likely[at] for label, at in labels.items() if at in likely})
    for size, label in itertools.product(likely.values(), labels):
        yield from [_settled(sizing, {label: size})] * (size > 1 and labels[label] > 0)


def _settled(sizing: Sizing, sizes: Mapping[str, int]) -> Sizing:
    return replace(sizing, settled={**sizing.settled, **sizes})


def _changed(sizing: Sizing, changes: Mapping[Place, int | str]) -> Sizing:
    axes = {
        name: [changes.get((name, at), axis) for at, axis in enumerate(own)]
        for name, own in sizing.axes.items()
    }
    return replace(sizing, axes=axes)


def _related_sizes(sizing: Sizing) -> list[int]:
    """Those of the inputs' dynamic axes, and their sums. A 1 would only hide a misfit, by broadcasting."""
    sizes = [size for label, size in sizing.sizes.items() if size > 1 and label != BATCH]
    sums = map(sum, itertools.combinations(sizes, 2))
    return list(dict.fromkeys((*sizes, *sums)))


def _to_fit_the_node(uses: Uses, sizing: Sizing, failure: Failure) -> Iterator[Sizing]:
    """An input that the node takes gets the sizes that its other operands call for."""
    node, graph = uses.graph.nodes[failure.at], uses.graph
    operands = {
        name: taken
        for name in sizing.axes
        if name in failure.sources
        for taker, taken in uses.takers(name)
        if taker is node and _ends_with(sizing.shapes[name], failure.shapes.get(taken, ()))
    }
    kinds = {_without_numbers(name) for name in operands}
    unread = [n for n in sizing.axes if graph.readers.get(n) and _first_use(uses, n) >= failure.at]
    for name, taken in operands.items():
        # So do its likes in later layers, or each would take a trial of its own.
        likes = [
            other
            for other in dict.fromkeys((*operands, *unread))
            if sizing.shapes[other] == sizing.shapes[name]
            and element_dtype(graph.inputs[other]) == element_dtype(graph.inputs[name])
        ]
        for sizes in _called_for(node, taken, failure.shapes):
            changes = {
                (other, at): size
                for other, at in sizing.free
                if other in likes
                and (size := sizes.get(at - len(sizing.axes[other]))) is not None
                and (axis := sizing.axes[other][at]) not in (PAST, NEW)
                and (isinstance(axis, str) or _without_numbers(other) in kinds)
            }
            yield _changed(sizing, changes)
            yield _changed(sizing, {place: n for place, n in changes.items() if place[0] == name})


def _ends_with(shape: Shape, end: Shape) -> bool:
    """Keys and values may come stacked."""
    return bool(end) and shape[-len(end) :] == end


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "", name)


def _first_use(uses: Uses, name: str) -> int:
    graph = uses.graph
    readers = (at for at in graph.readers[name] if graph.nodes[at].op_type != "Shape")
    return next(readers, len(graph.nodes))


def _called_for(node: onnx.NodeProto, taken: str, shapes: Mapping[str, Shape]) -> Iterator[Sizes]:
    others = [shapes[name] for name in node.input if name != taken and shapes.get(name)]
    if takes_as_cache(node, taken):
        yield from _of_heads(node, shapes)
    elif node.op_type.startswith(("MatMul", "Gemm")) and taken == node.input[0]:
        inner = [whole_attribute(node, "K"), *(n for other in others[:1] for n in other[-2:])]
        yield from ({-1: size} for size in inner if size)
    elif node.op_type == "Concat":
        for other in others:
            along = whole_attribute(node, "axis") % len(other)
            yield {at - len(other): size for at, size in enumerate(other) if at != along}
    else:
        for other in others:
            yield {at - len(other): size for at, size in enumerate(other) if size != 1}


def _of_heads(node: onnx.NodeProto, shapes: Mapping[str, Shape]) -> Iterator[Sizes]:
    """The query may be split into heads, or packed with the keys and values, or not yet projected."""
    query, second = (shapes.get(name, ()) for name in node.input[:2])
    if len(second) == 4:
        yield {-3: second[1], -1: second[3]}
    heads = whole_attribute(node, "num_heads") or whole_attribute(node, "q_num_heads")
    kept = whole_attribute(node, "kv_num_heads", heads)
    if query and heads > 0 and kept > 0:
        width = second[-1] if len(second) == 2 else query[-1]
        is_packed = len(second) in (0, 2)
        yield {-3: kept, -1: width // (heads + 2 * kept if is_packed else heads)}
