"""ONNX's Attention, with its two kinds of cache, its windows and its further outputs."""

from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from conformance.frontends.onnx.rules.heads import appended, check_pair, merged_heads, split_heads
from reference.numerics import FORMATS, Array, Tracked, domain
from reference.numerics.named import picked, read
from reference.numerics.tracked import joined
from reference.shared.attention import Scoring, by_blocks

_STAGES = ("scores", "capped", "masked", "weights")  # By qk_matmul_output_mode.
_WINDOWS = ("left_window_size", "right_window_size")


def _attention(node: Node) -> Any:
    """A 3-D input has its heads side by side."""
    q, k, v = _operands(node)
    if node.p.storage.digits > 24:  # ONNX's own steps take the scale's root in float32.
        q = q.within(4 * FORMATS["float32"].u * q.size)
    mask, seen = _mask(node, k.shape[2]), _seen(node, q.shape[2], k.shape[2])
    p = min(node.p, node.precision("softmax_precision") or node.p, key=lambda p: p.storage.digits)
    is_flat = len(node[0].shape) == 3
    if p is node.p and node.outputs == 1 and not (is_flat or node.attrs["softcap"]):
        return _as_one_op(node, q, k, v, mask, seen)
    biases = [mask] if isinstance(mask, Tracked) else []
    if isinstance(mask, np.ndarray):
        seen = seen & domain.broadcast("attn_mask", mask, (*q.shape[:3], k.shape[2]))
    how = Scoring(node.attrs.get("scale"), node.attrs["softcap"], biases, seen)
    mode = domain.one_of("qk_matmul_output_mode", node.attrs["qk_matmul_output_mode"], 0, 1, 2, 3)
    stages = ["result", _STAGES[mode]] if node.outputs > 3 else ["result"]
    found, *shown = (read(node.p, "Y", x) for x in by_blocks(read(p, "Q", q), k, v, how, stages))
    return merged_heads(found) if is_flat else found, k, v, *shown


def _operands(node: Node) -> tuple[Tracked, Tracked, Tracked]:
    """The key and the value start with their past."""
    q, k, v = node.inputs[:3]
    domain.has_rank("Q", q, 3, 4)
    if len(q.shape) == 3:
        q = split_heads("Q", q, node.attrs.get("q_num_heads"))
        k, v = (split_heads(*x, node.attrs.get("kv_num_heads")) for x in (("K", k), ("V", v)))
    domain.has_rank("K", k, 4)
    domain.has_rank("V", v, 4)
    check_pair(node[4], node[5])
    return q, appended("past_key", node[4], k), appended("past_value", node[5], v)


def _mask(node: Node, keys: int) -> Tracked | Array | None:
    """From opset 24, it hides the keys that it is too short for."""
    mask: Tracked | Array | None = node[3]
    if isinstance(mask, np.ndarray):
        domain.require(mask.dtype == bool, f"ONNX does not say what a mask of {mask.dtype} means")
    if mask is None or node.opset < 24 or not mask.shape or mask.shape[-1] >= keys:
        return mask
    shape = (*mask.shape[:-1], keys - mask.shape[-1])
    if isinstance(mask, np.ndarray):
        return np.concatenate((mask, np.zeros(shape, bool)), -1)
    rest = Tracked.exact(mask.p, np.full(shape, -np.inf))
    return joined((mask, rest), lambda parts: np.concatenate(parts, -1))


def _seen(node: Node, queries: int, keys: int) -> Array:
    """The keys that causality, the window and the padding leave to each query."""
    places, seen = np.arange(keys), np.array(True)
    own = np.arange(queries)[:, None] + (0 if node[4] is None else node[4].shape[2])
    if node[6] is not None:
        domain.require(node[4] is None, "nonpad_kv_seqlen must be absent with past_key")
        domain.has_shape("nonpad_kv_seqlen", node[6], node[0].shape[:1])
        lengths = node[6].reshape(-1, 1, 1, 1)
        fits = ((lengths >= 0) & (lengths <= keys)).all()
        domain.require(fits, f"nonpad_kv_seqlen must lie in [0, {keys}]")
        own, seen = own + lengths - queries, places < lengths
    left, right = (domain.number(name, node.attrs.get(name, -1), -1) for name in _WINDOWS)
    right = 0 if node.attrs["is_causal"] else right
    seen = seen & (places >= own - left) if left >= 0 else seen
    return seen & (places <= own + right) if right >= 0 else seen


def _as_one_op(
    node: Node, q: Tracked, k: Tracked, v: Tracked, mask: Tracked | Array | None, seen: Array
) -> OpCall:
    is_causal = mask is None and np.array_equal(seen, np.tri(q.shape[2], k.shape[2], dtype=bool))
    if mask is None:
        mask = seen if seen.ndim and not is_causal else None
    elif seen.ndim:
        domain.common_shape("attn_mask", mask.shape, seen.shape)
        mask = picked(seen, mask, -np.inf) if isinstance(mask, Tracked) else mask & seen
    attrs = {"scale": node.attrs.get("scale"), "enable_gqa": q.shape[1] != k.shape[1]}
    return call(reference.scaled_dot_product_attention, q, k, v, mask, is_causal=is_causal, **attrs)


RULES: dict[str, Rule] = {"Attention": _attention}
