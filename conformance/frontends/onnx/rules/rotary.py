"""Rotary position embeddings: ONNX's node, and what onnxruntime's nodes share with it."""

import functools

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.rules.heads import merged_heads, split_heads
from reference.numerics import Array, Tracked, domain
from reference.numerics.tracked import joined


def rows_at(cos: Tracked, sin: Tracked, positions: Array) -> tuple[Tracked, Tracked]:
    domain.has_rank("cos_cache", cos, 2)
    domain.has_shape("sin_cache", sin, cos.shape)
    fits = ((positions >= 0) & (positions < cos.shape[0])).all()
    domain.require(fits, f"a position is not among the {cos.shape[0]} of cos_cache")
    return cos[positions], sin[positions]


def rotated(node: Node, x: Tracked, cos: Tracked, sin: Tracked, interleaved: bool) -> Tracked:
    """x is `(batch, heads, length, width)`, and the others `(batch, length, pairs)`. Features past those
    pairs stay as they are.
    """
    domain.has_rank("cos_cache", cos, 3)
    domain.has_shape("sin_cache", sin, cos.shape)
    width = 2 * cos.shape[2]
    domain.require(width <= x.shape[3], f"a head of {x.shape[3]} has no {width} features to rotate")
    domain.broadcast("cos_cache", cos.value, (x.shape[0], x.shape[2], cos.shape[2]))
    places, cos, sin = np.arange(width), cos[:, None], sin[:, None]
    pairs = places.reshape(-1, 2).T if interleaved else places.reshape(2, -1)
    a, b = x[..., pairs[0]], x[..., pairs[1]]
    times = functools.partial(node.step, reference.mul)
    turned = [
        node.step(reference.sub, times(a, cos), times(b, sin)),
        node.step(reference.add, times(a, sin), times(b, cos)),
    ]
    back = np.argsort([*pairs.ravel(), *range(width, x.shape[3])])
    return joined((*turned, x[..., width:]), lambda parts: np.concatenate(parts, -1)[..., back])


def rotated_input(node: Node, cos: Tracked, sin: Tracked, heads: int | None) -> Tracked:
    """A 3-D input has its heads side by side."""
    domain.has_rank("input", node[0], 3, 4)
    is_flat = len(node[0].shape) == 3
    x = split_heads("input", node[0], heads) if is_flat else node[0]
    width = node.attrs["rotary_embedding_dim"] or x.shape[3]
    fits = cos.shape[-1] * 2 == width
    domain.require(fits, f"cos_cache must end in half of the {width} features that are rotated")
    found = rotated(node, x, cos, sin, domain.flag("interleaved", node.attrs["interleaved"]))
    return merged_heads(found) if is_flat else found


def _rotary(node: Node) -> Tracked:
    cos, sin = (node[1], node[2]) if node[3] is None else rows_at(node[1], node[2], node[3])
    return rotated_input(node, cos, sin, node.attrs.get("num_heads"))


RULES: dict[str, Rule] = {"RotaryEmbedding": _rotary}
