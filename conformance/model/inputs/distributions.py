"""The distributions from which an input may be drawn, the most natural first."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from conformance.frontends.onnx.evaluation import holds_reals
from conformance.model.graph.graph import axes_of
from conformance.model.inputs.decoders import PAST, POSITIONS, TOTAL
from conformance.model.inputs.kinds import element_dtype, is_whole
from conformance.model.inputs.shapes import Shape, Sizing
from conformance.model.inputs.uses import Uses, whole_attribute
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


def _counting_from(first: int) -> Distribution:
    """Along the last axis."""
    return lambda rng, shape: first + (np.indices(shape)[-1] if shape else np.array(0))


def _lengths_up_to(longest: int) -> Distribution:
    """The first is the longest, since a batch is padded no further than it must be."""

    def lengths(rng: np.random.Generator, shape: Shape) -> Array:
        drawn = rng.integers((longest + 1) // 2, longest + 1, shape)
        drawn.flat[:1] = longest
        return drawn

    return lengths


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
# A speed or a scale may decide how long the output is, so it stays positive and near 1.
_FACTORS = (_between(0.5, 1), _between(1, 2), _between(0.05, 0.5))
_WHOLES = (_whole(2, 4), _ONES, _whole(0, 3), _ZEROS, _whole(5, 12))
_NUMERALS = _among([str(number) for number in range(1, 100)])  # A Cast takes these too.
_FACTOR = re.compile("scale|speed|temperature", re.I)
_LENGTHS = re.compile("length|len(s|$|_)", re.I)
_MOST_LENGTHS = 3
# For each input of ids that a node has, the input that is their table.
_TABLE_INPUTS = {
    **{kind: {1: 0} for kind in ("Gather", "GatherElements", "GatherBlockQuantized")},
    "EmbedLayerNormalization": {0: 2, 1: 4, 8: 3},
    "QEmbedLayerNormalization": {0: 2, 1: 4},
}


def distributions_for(
    uses: Uses, name: str, sizing: Sizing, types: Mapping[str, onnx.ValueInfoProto]
) -> list[Distribution]:
    dtype, is_mask = element_dtype(uses.graph.inputs[name]), "mask" in name.lower()
    axes = sizing.axes[name]
    # A fused attention reads the length of the cache from the sum of the mask.
    is_total = sizing.parts.get((name, 1)) == TOTAL or axes[1:] == [TOTAL]
    masks = [_ONES, _mask] if is_total else [_mask, _ONES]
    if holds_reals(dtype):
        return [*masks, *_REALS] if is_mask else [*(_FACTORS if _FACTOR.search(name) else _REALS)]
    if not is_whole(dtype):
        words = [word for word in vocabulary(uses, name) if isinstance(word, str)]
        return [_among(words), _NUMERALS] if words else [_NUMERALS]
    if dtype.kind == "b":
        is_first_step = sizing.sizes.get(PAST) == 0 and len(axes) < 2  # As `use_cache_branch` asks.
        return [_ZEROS, _ONES] if is_first_step else [*masks, _whole(0, 1), _ZEROS]
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    others = [*_WHOLES, _any_shape] if limits.min < 0 else [*_WHOLES]
    if is_mask or is_total:
        return [masks[0], *others]
    counts = [*_counts(name, sizing)] if limits.bits > 8 else []
    if tables := [*_tables(uses, name, types)]:
        return [*counts, _whole(0, min(max(min(tables), 1) - 1, int(limits.max))), *others]
    if limits.bits <= 8:  # Pixels, or quantized codes.
        return [_whole(int(limits.min), int(limits.max)), *others]
    return [*counts, _mask, *others]


def _counts(name: str, sizing: Sizing) -> Iterator[Distribution]:
    """Positions and lengths, which must agree with the sizes of other inputs."""
    past, total = (sizing.sizes.get(part, 0) for part in (PAST, TOTAL))
    if POSITIONS.search(name):
        yield _counting_from(past)
    elif _LENGTHS.search(name) and len(sizing.axes[name]) < 2:
        if sizing.parts:
            named = {"past": past, "total": total, "seqlens_k": total - 1}
            yield from (_whole(n, n) for word, n in named.items() if word in name.lower())
        yield from map(_lengths_up_to, _sequence_lengths(sizing))


def _sequence_lengths(sizing: Sizing) -> list[int]:
    """The sizes of the axes that a length may be of: those that the model leaves open, or any second one."""
    places = [(name, at) for name, at in sizing.dynamic if at]
    places += [(name, 1) for name, own in sizing.axes.items() if len(own) > 1]
    return list(dict.fromkeys(sizing.shapes[name][at] for name, at in places))[:_MOST_LENGTHS]


def vocabulary(uses: Uses, name: str) -> list[str | int]:
    """The words and keys that the nodes which take this input know."""
    found: list[str | int] = []
    for node, _ in uses.takers(name):
        for attribute in node.attribute:
            if attribute.name.startswith(("keys", "cats", "pool")) or "vocab" in attribute.name:
                found += [word.decode(errors="replace") for word in attribute.strings]
                found += attribute.ints
    return list(dict.fromkeys(found))


def _tables(uses: Uses, name: str, types: Mapping[str, onnx.ValueInfoProto]) -> Iterator[int]:
    """The lengths of the tables that these ids pick from."""
    for node, ids in uses.takers(name):
        named = dict(enumerate(node.input))
        for at, table_at in _TABLE_INPUTS.get(node.op_type, {}).items():
            if named.get(at) == ids and (table := named.get(table_at)):
                axis = whole_attribute(node, "axis") or whole_attribute(node, "gather_axis")
                axes = (axes_of(types[table]) if table in types else uses.stored.get(table)) or []
                size = axes[axis] if -len(axes) <= axis < len(axes) else ""
                yield size if isinstance(size, int) else 2
