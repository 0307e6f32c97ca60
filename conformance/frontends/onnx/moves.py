"""Nodes that only pick and rearrange elements of any type, or tell shapes, as ONNX's text defines them.

Each rule takes plain arrays, and raises `ValueError` or `IndexError` where the text gives no answer.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from onnx import numpy_helper

from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.protos import dtype_of
from reference.numerics import Array, domain


def _reshape(node: Node) -> Array:
    sizes, old = node.attrs["shape"] if node[1] is None else node[1].tolist(), node[0].shape
    copies = not node.attrs.get("allowzero")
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
    return tuple(np.split(node[0], ends[:-1], axis))


def _slice(node: Node) -> Array:
    """Going backward, a start before the axis is its first element. Python's slice is then empty."""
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
    index = (*np.indices(leading, sparse=True)[:batch], *np.moveaxis(indices, -1, 0))
    if batch and not depth:
        index = tuple(np.broadcast_to(each, leading) for each in index)
    return np.broadcast_to(x[index], (*leading, *x.shape[batch + depth :]))


def written(x: Array, index: tuple[Array, ...], updates: Array) -> Array:
    """Where a place is written twice, the order is not defined."""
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
# These read values as places, so their inputs must be known exactly.
OF_PLACES: dict[str, Rule] = {"OneHot": _one_hot, "NonZero": _non_zero}
