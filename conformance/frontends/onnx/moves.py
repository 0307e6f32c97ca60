"""Nodes that only pick and rearrange elements of any type, or tell shapes, as ONNX's text defines them.

Each rule takes plain arrays, and raises `ValueError` or `IndexError` where the text gives no answer.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from onnx import numpy_helper

from conformance.core.dtypes import widened
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.protos import dtype_of
from reference.numerics import Array, domain


def _reshape(node: Node) -> Array:
    sizes, old = node.attrs["shape"] if node[1] is None else node[1].tolist(), node[0].shape
    copies = not node.attrs.get("allowzero")
    domain.require(min(sizes, default=0) >= -1, "a size is below -1")
    return node[0].reshape([old[at] if copies and not n else n for at, n in enumerate(sizes)])


def _flatten(node: Node) -> Array:
    shape, axis = node[0].shape, node.attrs["axis"]
    return node[0].reshape(math.prod(shape[:axis]), math.prod(shape[axis:]))


def _squeeze(node: Node) -> Array:
    axes = node.setting("axes", 1)
    is_open = node[1] is not None and not axes and 1 in node[0].shape
    domain.require(not is_open, "ONNX does not say what an empty list of axes squeezes")
    return np.squeeze(node[0], tuple(set(_listed(axes))) if axes is not None else None)


def _listed(numbers: Any) -> list[int]:
    return np.ravel(numbers if numbers is not None else ()).astype(np.int64).tolist()


def _expand(node: Node) -> Array:
    return np.broadcast_to(node[0], np.broadcast_shapes(node[0].shape, tuple(_listed(node[1]))))


def _split(node: Node) -> tuple[Array, ...]:
    axis, sizes = node.attrs.get("axis", 0), node.setting("split", 1)
    length, count = node[0].shape[axis], node.attrs.get("num_outputs", node.outputs)
    domain.require(not sizes or sum(sizes) == length, "its parts do not add up to the axis")
    ends = np.cumsum(sizes or [-(-length // count)] * count)
    domain.require(np.all(ends[:-1] <= length), "its axis is too short for so many parts")
    return tuple(np.split(node[0], ends[:-1], axis))


def _slice(node: Node) -> Array:
    """Going backward, a start before the axis is its first element. Python's slice is then empty."""
    for given in (each for each in map(node.plain, range(1, 5)) if each is not None):
        domain.require(np.ndim(given) < 2, "its starts, ends, axes and steps must be vectors")
    starts, ends = _listed(node.setting("starts", 1)), _listed(node.setting("ends", 2))
    axes = _listed(node.setting("axes", 3)) or range(len(starts))
    steps, index = _listed(node.plain(4)) or [1] * len(starts), [slice(None)] * node[0].ndim
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        index[axis] = slice(max(start, -node[0].shape[axis]), end, step)
    return node[0][tuple(index)]


def places_along(indices: Array, axis: int) -> tuple[Array, ...]:
    """The index of GatherElements and ScatterElements. The other axes may be shorter than the data's."""
    grid: list[Array] = [*np.indices(indices.shape, sparse=True)]
    grid[axis] = indices
    return tuple(grid)


def _gather_nd(node: Node) -> Array:
    x, indices, batch = node[0], node[1], node.attrs.get("batch_dims", 0)
    leading, depth = indices.shape[:-1], indices.shape[-1]
    domain.require(leading[:batch] == x.shape[:batch], "data and indices must have the same batch")
    index = (*np.indices(leading, sparse=True)[:batch], *np.moveaxis(indices, -1, 0))
    if batch and not depth:
        index = tuple(np.broadcast_to(each, leading) for each in index)
    return np.broadcast_to(x[index], (*leading, *x.shape[batch + depth :]))


def written(x: Array, index: tuple[Array, ...], updates: Array) -> Array:
    """Where a place is written twice, the order is not defined."""
    domain.has_shape("updates", updates, np.shape(x[index]))
    forward, backward = x.copy(), x.copy()
    forward[index] = updates
    rank = max((np.ndim(each) for each in index), default=0)
    back = (slice(None, None, -1),) * rank
    backward[tuple(each[back] for each in index)] = updates[back]
    agree = (forward == backward) | ((forward != forward) & (backward != backward))
    domain.require(np.all(agree), "it writes a place twice")
    return forward


def places_of_tuples(indices: Array) -> tuple[Array, ...]:
    """The index of ScatterND."""
    return tuple(np.moveaxis(indices, -1, 0))


def _trilu(node: Node) -> Array:
    rows, columns = np.indices(node[0].shape[-2:], sparse=True)
    offset = 0 if node[1] is None else node[1].item()
    kept = columns - rows >= offset if node.attrs["upper"] else columns - rows <= offset
    return np.where(kept, node[0], np.zeros((), node[0].dtype))


def _depth_to_space(node: Node) -> Array:
    (count, depth, height, width), side = node[0].shape, node.attrs["blocksize"]
    channels = depth // side**2
    if node.attrs.get("mode") == "CRD":
        blocks = node[0].reshape(count, channels, side, side, height, width)
    else:
        blocks = np.moveaxis(node[0].reshape(count, side, side, channels, height, width), 3, 1)
    return blocks.transpose(0, 1, 4, 2, 5, 3).reshape(count, channels, height * side, width * side)


def _space_to_depth(node: Node) -> Array:
    (count, channels, height, width), side = node[0].shape, node.attrs["blocksize"]
    rows, columns = height // side, width // side
    order = (0, 1, 3, 5, 2, 4) if node.attrs.get("mode") == "CRD" else (0, 3, 5, 1, 2, 4)
    blocks = node[0].reshape(count, channels, rows, side, columns, side).transpose(order)
    return blocks.reshape(count, channels * side**2, rows, columns)


def _reverse_sequence(node: Node) -> Array:
    time, batch = node.attrs["time_axis"], node.attrs["batch_axis"]
    found = np.moveaxis(node[0], (batch, time), (0, 1)).copy()
    for row, length in zip(found, node[1].tolist(), strict=True):
        domain.require(0 <= length <= len(row), "a length passes its sequence")
        row[:length] = row[:length][::-1].copy()
    return np.moveaxis(found, (0, 1), (batch, time))


def _one_hot(node: Node) -> Array:
    depth, places = int(node[1].item()), node[0].astype(np.int64)[..., None]
    places = np.where(places < 0, places + depth, places) if node.opset >= 11 else places
    return np.moveaxis(node[2][(places == np.arange(depth)) * 1], -1, node.attrs["axis"])


def _non_zero(node: Node) -> Array:
    domain.require(node[0].ndim, "runtimes disagree on its shape for a scalar")
    return np.array(np.nonzero(node[0]), np.int64)


def _constant(node: Node) -> Array:
    ((name, value),) = node.attrs.items()
    domain.require(name != "sparse_value", "it is sparse")
    if name == "value":
        return numpy_helper.to_array(value)
    if "string" in name:
        return np.array(value if isinstance(value, str) else [*map(bytes.decode, value)], object)
    return np.array(value, np.float32 if "float" in name else np.int64)


def _constant_of_shape(node: Node) -> Array:
    value = numpy_helper.to_array(node.attrs["value"]) if "value" in node.attrs else np.float32(0)
    return np.full(_listed(node[0]), value.reshape(()))


def _eye_like(node: Node) -> Array:
    dtype = dtype_of(node.attrs["dtype"]) if "dtype" in node.attrs else node[0].dtype
    return np.eye(*node[0].shape, node.attrs["k"], dtype)  # type: ignore[call-overload]


def _shape(node: Node) -> Array:
    return np.array(node[0].shape[node.attrs.get("start") : node.attrs.get("end")], np.int64)


def _gather(node: Node) -> Array:
    axis = normalize_axis_index(node.attrs["axis"], node[0].ndim)
    return node[0][(*[slice(None)] * axis, node[1], ...)]


def _center_crop_pad(node: Node) -> Array:
    """Of an odd difference, the larger half is at the end."""
    x, sizes = node[0], _listed(node[1])
    axes = node.attrs.get("axes", range(x.ndim))
    is_whole = len(sizes) == len(domain.axes("axes", list(axes), x.ndim)) and min(sizes) >= 0
    domain.require(is_whole, f"its shape must have a size for each of {len(axes)} axes")
    for axis, size in zip(axes, sizes, strict=True):
        old, half = np.moveaxis(x, axis, 0), abs(size - x.shape[axis]) // 2
        if size <= len(old):
            new = old[half : half + size]
        else:
            new = np.full((size, *old.shape[1:]), "" if x.dtype.hasobject else 0, x.dtype)
            new[half : half + len(old)] = old
        x = np.moveaxis(new, 0, axis)
    return x


def _tensor_scatter(node: Node) -> Array:
    axis = domain.axis("axis", node.attrs["axis"], node[0].ndim)
    domain.require(axis, "its axis is that of the batch")
    cache, update = (np.moveaxis(each, axis, 1) for each in node.inputs[:2])
    starts = np.zeros(len(cache), np.int64) if node[2] is None else node[2]
    domain.has_shape("write_indices", starts, cache.shape[:1])
    count = min(update.shape[1], cache.shape[1])
    fits = update.shape == (len(cache), count, *cache.shape[2:])
    domain.require(fits, f"an update of shape {node[1].shape} does not fit a cache {node[0].shape}")
    places = starts[:, None] + np.arange(count)
    if domain.one_of("mode", node.attrs["mode"], "linear", "circular") == "circular":
        places %= cache.shape[1]
    domain.require(np.all((places >= 0) & (places < cache.shape[1])), "it writes outside its cache")
    found = cache.copy()
    found[np.arange(len(cache))[:, None], places] = update
    return np.moveaxis(found, 1, axis)


def _max_unpool(node: Node) -> Array:
    """Its indices count through the whole result."""
    x, places, kernel = node[0], node[1], np.array(node.attrs["kernel_shape"])
    steps, pads = node.attrs.get("strides", [1] * len(kernel)), node.attrs.get("pads")
    is_whole = x.ndim - 2 == len(kernel) == len(steps) and len(pads or ()) in (0, 2 * len(kernel))
    domain.require(is_whole, f"its kernel, strides or pads do not fit {x.ndim - 2} axes")
    cut = np.reshape(pads, (2, -1)).sum(0) if pads else 0
    shape = _listed(node[2]) or [*x.shape[:2], *np.subtract(x.shape[2:], 1) * steps + kernel - cut]
    domain.has_shape("its indices", places, x.shape)
    found = np.zeros(math.prod(shape), x.dtype)
    domain.require(
        np.all((places >= 0) & (places < found.size)), "an index lies outside its result"
    )
    return written(found, (places,), x).reshape(shape)


def _unique(node: Node) -> tuple[Array, ...]:
    """The values, the first place of each, the number of each element's value, and the counts."""
    x, axis = (node[0], node.attrs["axis"]) if "axis" in node.attrs else (node[0].ravel(), 0)
    keys = widened(x)
    domain.require(np.all(keys == keys), "ONNX does not say whether NaN equals NaN")
    ranks = np.unique(keys, return_inverse=True)[1].reshape(x.shape)  # Strings have no axes.
    axis = domain.axis("axis", axis, x.ndim)
    _, first, inverse, counts = np.unique(ranks, True, True, True, axis)
    order = np.arange(len(first)) if node.attrs["sorted"] else np.argsort(first)
    return (
        x.take(first[order], axis),
        first[order],
        np.argsort(order)[inverse.ravel()],
        counts[order],
    )


def _bit_cast(node: Node) -> Array:
    x, dtype = node[0], dtype_of(node.attrs["to"])
    is_alike = x.itemsize == dtype.itemsize and not (x.dtype.hasobject or dtype.hasobject)
    domain.require(is_alike, f"{x.dtype} and {dtype} have different numbers of bits")
    domain.require(dtype.kind != "b" or np.all(x.view(np.uint8) < 2), "a byte is no truth value")
    return x.view(dtype)


# Each element of the result is one of the first input's.
PICKS: dict[str, Rule] = {
    "Identity": lambda node: node[0],
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda node: np.expand_dims(node[0], _listed(node.setting("axes", 1))),
    "Transpose": lambda node: node[0].transpose(node.attrs.get("perm")),
    "Expand": _expand,
    "Tile": lambda node: np.tile(node[0], _listed(node[1])),
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "GatherElements": lambda node: node[0][places_along(node[1], node.attrs["axis"])],
    "GatherND": _gather_nd,
    "Compress": lambda node: np.compress(node[1], node[0], node.attrs.get("axis")),
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
    "ReverseSequence": _reverse_sequence,
}
# Or one of another input's, or 0.
JOINS: dict[str, Rule] = {
    "Concat": lambda node: np.concatenate(node.inputs, node.attrs.get("axis", 1)),
    "Where": lambda node: np.where(*node.inputs),
    "Trilu": _trilu,
    "CenterCropPad": _center_crop_pad,
    "MaxUnpool": _max_unpool,
    "TensorScatter": _tensor_scatter,
    "Scatter": lambda node: written(node[0], places_along(node[1], node.attrs["axis"]), node[2]),
    "ScatterND": lambda node: written(node[0], places_of_tuples(node[1]), node[2]),
}
# The result does not depend on the input's values.
OF_SHAPES: dict[str, Rule] = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Shape": _shape,
    "Size": lambda node: np.array(node[0].size, np.int64),
    "EyeLike": _eye_like,
}
# These read values as places or as bits, so their inputs must be known exactly.
OF_PLACES: dict[str, Rule] = {
    "OneHot": _one_hot,
    "NonZero": _non_zero,
    "Unique": _unique,
    "BitCast": _bit_cast,
}
