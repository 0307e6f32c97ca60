"""The distributions from which an input may be drawn, the most natural first."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from conformance.frontends.onnx import exact
from conformance.frontends.onnx.evaluation import holds_reals
from conformance.model.graph.graph import Graph, axes_of
from conformance.model.inputs.kinds import element_dtype, is_whole
from conformance.model.inputs.shapes import Shape
from reference.numerics import Array

Distribution = Callable[[np.random.Generator, Shape], Array]


def _normal(spread: float) -> Distribution:
    return lambda rng, shape: spread * rng.standard_normal(shape, np.float32)


def _between(low: float, high: float) -> Distribution:
    return lambda rng, shape: np.asarray(rng.uniform(low, high, shape))


def _whole(low: int, high: int) -> Distribution:
    """Both ends are among its values."""
    return lambda rng, shape: rng.integers(low, high + 1, shape)


def _among(values: Sequence[Any]) -> Distribution:
    return lambda rng, shape: np.array(values, object)[rng.integers(0, len(values), shape)]


def _mask(rng: np.random.Generator, shape: Shape) -> Array:
    """Ones, and then zeros."""
    length = shape[-1] if shape else 1
    return np.broadcast_to(np.arange(length) < length - length // 4, shape or (1,)).reshape(shape)


def _any_shape(rng: np.random.Generator, shape: Shape) -> Array:
    """-1 and then ones, which Reshape takes for any tensor."""
    return np.where(np.arange(np.prod(shape, dtype=int)), 1, -1).reshape(shape)


_ONES, _ZEROS = _whole(1, 1), _whole(0, 0)
_REALS = (
    _normal(1),
    _between(0.05, 3),  # For a root or a logarithm.
    _between(0.05, 0.95),  # A probability.
    _normal(0.02),
    _between(1.05, 4),
    _between(-3, -0.05),
    _normal(30),  # Past a threshold.
    _between(16, 255),  # Pixels.
    _between(-255, -16),
    _normal(3000),
)
_WHOLES = (_whole(2, 4), _ONES, _whole(0, 3), _ZEROS, _whole(5, 12))
_NUMERALS = _among([str(number) for number in range(1, 100)])  # A Cast takes these too.


def distributions_for(
    graph: Graph, name: str, types: Mapping[str, onnx.ValueInfoProto]
) -> list[Distribution]:
    dtype, is_mask = element_dtype(graph.inputs[name]), "mask" in name.lower()
    if holds_reals(dtype):
        return [_mask, _ONES, *_REALS] if is_mask else [*_REALS]
    if not is_whole(dtype):
        words = [word for word in vocabulary(graph, name) if isinstance(word, str)]
        return [_among(words), _NUMERALS] if words else [_NUMERALS]
    if dtype.kind == "b":
        return [_mask, _ONES, _whole(0, 1), _ZEROS]
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    others = [*_WHOLES, _any_shape] if limits.min < 0 else [*_WHOLES]
    if is_mask:
        return [_mask, *others]
    if tables := [*_tables(graph, name, types)]:
        return [_whole(0, min(max(min(tables), 1) - 1, int(limits.max))), *others]
    if limits.bits <= 8:  # Pixels, or quantized codes.
        return [_whole(int(limits.min), int(limits.max)), *others]
    return [_mask, *others]


def vocabulary(graph: Graph, name: str) -> list[str | int]:
    """The words and keys that the nodes which take this input know."""
    found: list[str | int] = []
    for node, _ in _takers(graph, name):
        for attribute in node.attribute:
            if attribute.name.startswith(("keys", "cats", "pool")) or "vocab" in attribute.name:
                found += [word.decode(errors="replace") for word in attribute.strings]
                found += attribute.ints
    return list(dict.fromkeys(found))


def _tables(graph: Graph, name: str, types: Mapping[str, onnx.ValueInfoProto]) -> Iterator[int]:
    """The lengths of the tables that these ids pick from."""
    for node, ids in _takers(graph, name):
        if node.op_type in ("Gather", "GatherElements") and ids in node.input[1:]:
            axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
            axes = (axes_of(types[node.input[0]]) if node.input[0] in types else None) or []
            size = axes[axis] if -len(axes) <= axis < len(axes) else ""
            yield size if isinstance(size, int) else 2


def _takers(graph: Graph, name: str) -> Iterator[tuple[onnx.NodeProto, str]]:
    """Each node that takes the input's values, however they are moved first, and by what name."""
    waiting, seen = [name], {name}
    while waiting:
        taken = waiting.pop()
        for node in (graph.nodes[at] for at in graph.readers.get(taken, ())):
            yield node, taken
            is_index = node.op_type.startswith("Gather") and taken in node.input[1:]
            is_moved = exact.only_moves(node) and node.op_type != "Shape" and not is_index
            if is_moved or node.op_type == "Cast":
                waiting += [each for each in node.output if each not in seen]
                seen |= set(node.output)
