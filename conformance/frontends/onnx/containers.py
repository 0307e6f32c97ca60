"""Nodes that put tensors into sequences, optionals and maps, and take them out again."""

from typing import Any

import numpy as np

from conformance.core.values import as_value
from conformance.frontends.onnx.node import Node, Rule
from reference.numerics import Array, domain


def _split(node: Node) -> list[Array]:
    x, sizes, axis = node[0], node[1], node.attrs["axis"]
    if sizes is None:
        parts = np.moveaxis(x, axis, 0)
        return [np.expand_dims(p, axis) if node.attrs["keepdims"] else np.asarray(p) for p in parts]
    ends = np.cumsum(sizes)[:-1] if sizes.ndim else range(int(sizes), x.shape[axis], int(sizes))
    return np.split(x, [*ends], axis) if x.shape[axis] or sizes.ndim else []


def _inserted(node: Node) -> list[Array]:
    members = as_value(node[0])
    at = len(members) if node[2] is None else node[2].item()
    domain.require(abs(at) <= len(members), "its position lies outside the sequence")
    return [*members[:at], node[1], *members[at:]]


def _erased(node: Node) -> list[Array]:
    members = list(as_value(node[0]))
    del members[-1 if node[1] is None else node[1].item()]
    return members


def _concatenated(node: Node) -> Array:
    join = np.stack if node.attrs["new_axis"] else np.concatenate
    return join(as_value(node[0]), node.attrs["axis"])


def _has_element(node: Node) -> bool:
    return node[0] is not None and as_value(node[0]) is not None


def _element(node: Node) -> Array:
    domain.require(_has_element(node), "its optional is empty")
    return node[0]


def _zip_map(node: Node) -> list[dict[Any, float]]:
    names = map(bytes.decode, node.attrs.get("classlabels_strings", ()))
    keys = [*names, *node.attrs.get("classlabels_int64s", ())]
    return [dict(zip(keys, row, strict=True)) for row in np.atleast_2d(node[0]).tolist()]


CONTAINERS: dict[str, Rule] = {
    "SequenceEmpty": lambda node: [],
    "SequenceConstruct": lambda node: list(node.inputs),
    "SplitToSequence": _split,
    "SequenceInsert": _inserted,
    "SequenceErase": _erased,
    "SequenceAt": lambda node: as_value(node[0])[node[1].item()],
    "SequenceLength": lambda node: np.int64(len(as_value(node[0]))),
    "ConcatFromSequence": _concatenated,
    "Optional": lambda node: node[0],
    "OptionalHasElement": _has_element,
    "OptionalGetElement": _element,
    "ai.onnx.ml.ZipMap": _zip_map,
}
