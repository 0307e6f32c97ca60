"""GroupQueryAttention: causal attention over a cache that each sequence has filled to its own length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.rules.heads import (
    appended,
    check_pair,
    check_past,
    split_heads,
)
from conformance.frontends.onnx.rules.microsoft.multi_head import result, single, starved
from conformance.frontends.onnx.rules.microsoft.schemas import schema
from conformance.frontends.onnx.rules.rotary import rotated, rows_at
from reference.numerics import Array, Tracked, domain
from reference.numerics.definition import REQUIRED
from reference.numerics.named import picked, unspecified
from reference.numerics.tracked import joined
from reference.shared.attention import Scoring, by_blocks

_STAGES = {1: "masked", 2: "weights"}  # By qk_output.


@dataclass(frozen=True)
class _Lengths:
    """For each sequence: how many tokens came `before` this step, and how many of its own are `valid` and
    not padding. The caches have `capacity` rows. Of a sliding one, the rows start at the position `first`
    before the step, and at `kept` after it.
    """

    before: Array
    valid: Array
    first: Array
    kept: Array
    longest: int
    capacity: int

    @property
    def after(self) -> Array:
        return self.before + self.valid


def _grouped_query(node: Node) -> tuple[Tracked, ...]:
    is_quantized = node[12] is not None or node[13] is not None or isinstance(node[3], np.ndarray)
    domain.require(not is_quantized, "its cache is quantized")
    found: tuple[Tracked, ...] = _of_reals(node)
    return found


@schema(
    "query key? value? past_key? past_value? seqlens_k# total_sequence_length# cos_cache? sin_cache?"
    " position_ids#? attention_bias? head_sink? k_scale? v_scale? q_norm_weight? k_norm_weight?"
    " query_seqlens#?",
    num_heads=REQUIRED,
    kv_num_heads=REQUIRED,
    scale=0.0,
    softcap=0.0,
    causal=1,
    local_window_size=-1,
    sliding_window_cache=0,
    do_rotary=0,
    rotary_interleaved=0,
    smooth_softmax=-1,
    qk_output=0,
    qk_norm_epsilon=float(np.float32(1e-6)),
    q_norm_epsilon=None,
    k_norm_epsilon=None,
    k_quant_type="NONE",
    v_quant_type="NONE",
    kv_cache_bit_width=0,
)
def _of_reals(node: Node) -> tuple[Tracked, ...]:
    """Nothing is promised of the padding's rows, nor of a cache's rows past a sequence's end."""
    for name in ("k_quant_type", "v_quant_type"):
        domain.require(node.attrs[name] == "NONE", "its cache is quantized")
    q, k, v = _operands(node)
    lengths = _lengths(node, *q.shape[::2])
    q, k = _rotated(node, lengths, _normalised(node, q, "q", 14), _normalised(node, k, "k", 15))
    keys, values = _by_position(lengths, node[3], k), _by_position(lengths, node[4], v)
    how = _scoring(node, lengths, q.shape[2], keys.shape[2])
    stages = ["result"]
    if node.outputs > 3:
        domain.require(not node.attrs["sliding_window_cache"], "it shows a sliding cache's scores")
        stages.append(_STAGES[domain.one_of("qk_output", node.attrs["qk_output"], *_STAGES)])
    found, *shown = by_blocks(q, _in_use(lengths, keys), _in_use(lengths, values), how, stages)
    idle = starved(node, how) | (np.arange(q.shape[2]) >= lengths.valid[:, None])[:, None, :, None]
    free = idle | (~how.seen & (node.attrs["qk_output"] == 1))
    return (
        result(found, idle),
        *(_present(lengths, each) for each in (keys, values)),
        *(_of_all_keys(picked(how.seen, each, 0), free, lengths.longest) for each in shown),
    )


def _operands(node: Node) -> list[Tracked]:
    """Without a key and a value, the query has all three side by side."""
    heads, shared = (domain.positive(n, node.attrs[n]) for n in ("num_heads", "kv_num_heads"))
    ends = np.cumsum([0, heads, shared, shared], dtype=int)
    check_pair(node[1], node[2], "")
    check_pair(node[3], node[4])
    if node[1] is None:
        every = split_heads("query", node[0], ends[-1])
        q, k, v = (every[:, ends[at] : ends[at + 1]] for at in range(3))
    else:
        given = zip(("query", "key", "value"), node.inputs, np.diff(ends), strict=False)
        q, k, v = (split_heads(*each) for each in given)
    domain.require(k.shape[::2] == v.shape[::2] == q.shape[::2], "it lacks a key for each query")
    if node[3] is not None:
        check_past("past_key", node[3], k)
        domain.has_shape("past_value", node[4], (*node[3].shape[:3], v.shape[3]))
    return [q, k, v]


def _lengths(node: Node, batch: int, queries: int) -> _Lengths:
    def of_each(name: str, values: Array) -> Array:
        domain.require(values.size == batch, f"{name} must have {batch} entries, not {values.size}")
        return values.reshape(batch).astype(np.int64)

    longest = int(domain.positive("total_sequence_length", single(node[6])))
    after, stored = of_each("seqlens_k", node[5]) + 1, 0 if node[3] is None else node[3].shape[2]
    fits = ((after > 0) & (after <= longest)).all()
    domain.require(fits, f"seqlens_k must lie in [0, {longest}), below total_sequence_length")
    most = np.minimum(after, queries)
    valid = most if node[16] is None else of_each("query_seqlens", node[16])
    fits = ((valid >= 0) & (valid <= most)).all()
    domain.require(fits, "query_seqlens must count tokens of this step")
    first, kept = (_evicted(node, each, stored) for each in (after - valid, after))
    fits = (after - valid - first <= stored).all()
    domain.require(fits, f"seqlens_k counts more past tokens than the {stored} of past_key")
    capacity = stored if node.attrs["sliding_window_cache"] else max(longest, stored)
    return _Lengths(after - valid, valid, first, kept, longest, capacity)


def _evicted(node: Node, tokens: Array, capacity: int) -> Array:
    """A sliding cache that is full drops all that its window no longer needs."""
    if not domain.flag("sliding_window_cache", node.attrs["sliding_window_cache"]):
        return np.zeros_like(tokens)
    window = domain.number("local_window_size", node.attrs["local_window_size"], 1, capacity)
    step = capacity - int(window) + 1
    return step * np.maximum(-((capacity - tokens) // step), 0)


def _normalised(node: Node, x: Tracked, name: str, at: int) -> Tracked:
    if node[at] is None:
        return x
    eps = node.attrs[f"{name}_norm_epsilon"] or node.attrs["qk_norm_epsilon"]
    found: Tracked = node.step(
        reference.rms_norm, x, node[at], normalized_shape=x.shape[3], eps=eps
    )
    return found


def _rotated(node: Node, lengths: _Lengths, *operands: Tracked) -> Sequence[Tracked]:
    """Of a first prompt's positions only the first counts."""
    if not domain.flag("do_rotary", node.attrs["do_rotary"]):
        return operands
    is_given = node[7] is not None and node[8] is not None
    domain.require(is_given, "do_rotary needs cos_cache and sin_cache")
    steps = np.arange(queries := operands[0].shape[2])
    if node[9] is None:
        positions = lengths.before[:, None] + steps
    elif queries == lengths.longest and node[16] is None:
        positions = node[9].ravel()[:1, None] + steps
    else:
        domain.has_shape("position_ids", positions := node[9], (len(lengths.valid), queries))
    is_idle = (steps >= lengths.valid[:, None]) & (positions >= node[7].shape[0])
    cos, sin = rows_at(node[7], node[8], np.where(is_idle, 0, positions))
    interleaved = domain.flag("rotary_interleaved", node.attrs["rotary_interleaved"])
    return [rotated(node, x, cos, sin, interleaved) for x in operands]


def _rows(x: Tracked, rows: Array) -> Tracked:
    """Those that each sequence names. They are zeros past the end."""
    x = appended("x", x, Tracked.exact(x.p, np.zeros((*x.shape[:2], 1, x.shape[3]))))
    index = np.minimum(rows, x.shape[2] - 1)[:, None, :, None]
    return x.moved(lambda array: np.take_along_axis(array, index, 2))


def _by_position(lengths: _Lengths, past: Tracked | None, new: Tracked) -> Tracked:
    """Each sequence's cached rows, from its `first` position on, and right after them its new ones."""
    cached, stored = (lengths.before - lengths.first)[:, None], 0 if past is None else past.shape[2]
    rows = np.arange(cached.max(initial=0) + new.shape[2])
    return _rows(appended("past", past, new), np.where(rows < cached, rows, stored + rows - cached))


def _in_use(lengths: _Lengths, x: Tracked) -> Tracked:
    """Whatever the padding holds must not reach the result."""
    is_used = np.arange(x.shape[2]) < (lengths.after - lengths.first)[:, None]
    return x if is_used.all() else picked(is_used[:, None, :, None], x, 0)


def _present(lengths: _Lengths, x: Tracked) -> Tracked:
    rows = np.arange(lengths.capacity)
    is_unused = rows >= (lengths.after - lengths.kept)[:, None]
    found = _rows(x, rows + (lengths.kept - lengths.first)[:, None])
    return unspecified(found, is_unused[:, None, :, None])


def _scoring(node: Node, lengths: _Lengths, queries: int, keys: int) -> Scoring:
    """A window counts the query's own key."""
    first, before, after = (
        each[:, None, None, None] for each in (lengths.first, lengths.before, lengths.after)
    )
    places, own = first + np.arange(keys), before + np.arange(queries)[:, None]
    is_causal, window = domain.flag("causal", node.attrs["causal"]), node.attrs["local_window_size"]
    seen = places < (np.minimum(own + 1, after) if is_causal else after)
    if window != -1:
        domain.require(
            is_causal and window > 0, "local_window_size must be -1, or causal and positive"
        )
        seen = seen & (places > np.minimum(own, after - 1) - window)
    biases = [] if node[10] is None else [_bias_at(node[10], places, after, queries)]
    return Scoring(node.attrs["scale"] or None, node.attrs["softcap"], biases, seen, _sink(node))


def _bias_at(bias: Tracked, places: Array, ends: Array, queries: int) -> Tracked:
    """Its columns are positions, whichever rows of the cache hold them."""
    domain.has_rank("attention_bias", bias, 4)
    fits = bias.shape[0] in (1, len(ends)) and bias.shape[2] == queries
    fits = fits and bias.shape[3] >= ends.max(initial=0)
    domain.require(fits, f"attention_bias of shape {bias.shape} does not cover the scores")
    return bias.moved(lambda array: np.take_along_axis(array, np.minimum(places, ends - 1), 3))


def _sink(node: Node) -> Tracked | None:
    if node[11] is None:
        return Tracked.exact(node.p, 0) if node.attrs["smooth_softmax"] == 1 else None
    domain.has_shape("head_sink", sink := node[11], (node.attrs["num_heads"],))
    found: Tracked = sink[:, None, None]
    return found


def _of_all_keys(scores: Tracked, free: Array, keys: int) -> Tracked:
    """With as many columns as the longest sequence may have."""
    rest = (*scores.shape[:3], max(keys - scores.shape[3], 0))
    parts = (scores, Tracked.exact(scores.p, np.zeros(rest)))
    free = np.concatenate((np.broadcast_to(free, scores.shape), np.ones(rest, bool)), 3)
    found = joined(parts, lambda each: np.concatenate(each, 3))
    return unspecified(found[..., :keys], free[..., :keys])


RULES: dict[str, Rule] = {"com.microsoft.GroupQueryAttention": _grouped_query}
