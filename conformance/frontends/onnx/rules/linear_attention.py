"""ONNX's LinearAttention, whose inputs have their heads side by side."""

import math

import numpy as np

from conformance.frontends.onnx.node import Node, Rule
from reference.numerics import Array, Tracked, domain
from reference.numerics.named import read
from reference.uncatalogued.linear_attention import linear_attention

_UPDATES = ("linear", "gated", "delta", "gated_delta")


def _linear_attention(node: Node) -> tuple[Tracked, ...]:
    attrs, past = node.attrs, node[3]
    update = domain.one_of("update_rule", attrs["update_rule"], *_UPDATES)
    heads = attrs.get("v_num_heads") or attrs["kv_num_heads"]
    q = _by_head("query", node[0], attrs["q_num_heads"])
    k, v = _by_head("key", node[1], attrs["kv_num_heads"]), _by_head("value", node[2], heads)
    if attrs.get("v_num_heads"):
        shares = q.shape[2] == k.shape[2] and heads % k.shape[2] == 0
        domain.require(
            shares, "v_num_heads must be a multiple of equal q_num_heads and kv_num_heads"
        )
        q, k = (x[:, :, np.arange(heads) * x.shape[2] // heads] for x in (q, k))
    tokens, count, queries, width = q.shape
    domain.require(queries % heads == 0, "q_num_heads must be a multiple of kv_num_heads")
    domain.has_shape("key, by token and head,", k, (tokens, count, heads, width))
    domain.has_shape("value, by token and head,", v, (tokens, count, heads, v.shape[-1]))
    shape = (count, heads, width, v.shape[-1])
    domain.has_shape("past_state", state := past or Tracked.exact(node.p, np.zeros(shape)), shape)
    for at, name, word in ((4, "decay", "gated"), (5, "beta", "delta")):
        takes = word in update
        domain.require(takes == bool(node[at]), f"{update} {'needs' if takes else 'has no'} {name}")
    decay = node[4] and _gate("decay", node[4], heads, k, (1, width))
    beta = node[5] and _gate("beta", node[5], 1 if node[5].shape[-1] == 1 else heads, k, (1,))
    # The state may be wider than the other inputs, and then the steps are too.
    p = max(node.p, state.p, key=lambda each: each.storage.digits)
    found, *states = linear_attention.formula(
        p,
        *(q.reshape(tokens, count, heads, queries // heads, width), k, v, state, decay, beta),
        scale=attrs["scale"] or 1 / math.sqrt(width),
        chunk=max(attrs["chunk_size"], 1),
        every_state=node.outputs > 2,
    )
    found = found.reshape(tokens, count, queries * v.shape[-1]).moved(_swapped)
    states[1:] = [each.moved(_swapped) for each in states[1:]]
    return read(node.p, "output", found), *(read(state.p, "state", each) for each in states)


def _swapped(array: Array) -> Array:
    return array.swapaxes(0, 1)


def _by_head(name: str, x: Tracked, heads: int) -> Tracked:
    """As `(tokens, N, heads, width)`."""
    domain.has_rank(name, x, 3)
    fits = 0 < heads <= x.shape[2] and x.shape[2] % heads == 0
    domain.require(fits, f"{heads} heads do not divide the {x.shape[2]} columns of {name}")
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).moved(_swapped)


def _gate(name: str, x: Tracked, heads: int, key: Tracked, widths: tuple[int, ...]) -> Tracked:
    found = _by_head(name, x, heads)
    fits = found.shape[:2] == key.shape[:2] and found.shape[3] in widths
    domain.require(fits, f"{name} of shape {x.shape} does not fit its tokens and heads")
    return found


RULES: dict[str, Rule] = {"LinearAttention": _linear_attention}
