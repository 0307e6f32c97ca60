"""The steps of attention, with what its variants do to the scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from reference.numerics import Array, Precision, Tracked, domain, normalising, products
from reference.numerics.arithmetic import add, divide, multiply
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import or_not_finite, picked, read, unknown
from reference.numerics.quick import every, some
from reference.numerics.tracked import joined
from reference.shared import tame_attention
from reference.shared.rows import in_float32

_MOST_SCORES = 1 << 17
_LEAST_QUERIES = 32  # They count as independent evidence only within a block.


@dataclass(frozen=True)
class Scoring:
    """The scores are scaled, by `1/√E` by default, and become `softcap·tanh(scores/softcap)` unless
    that is 0. Then the `biases` are added, and only the keys that are `seen` take part. A `sink` is
    one more score in each row, which has no value.
    """

    scale: float | None = None
    softcap: float = 0.0
    biases: Sequence[Tracked] = ()
    seen: Array = field(default_factory=lambda: np.array(True))
    sink: Tracked | None = None


class Attended(NamedTuple):
    """Each stage, in order."""

    scores: Tracked
    capped: Tracked
    masked: Tracked
    weights: Tracked
    result: Tracked


def checked_operands(q: Tracked, k: Tracked, v: Tracked, grouped: bool) -> tuple[Tracked, Tracked]:
    """The key and the value. If they are `grouped`, each head is repeated for a run of the query's."""
    least = 3 if grouped else 2
    domain.require(
        min(len(x.shape) for x in (q, k, v)) >= least,
        f"query, key and value must have {least} axes or more",
    )
    domain.require(
        k.shape[-1] == q.shape[-1] > 0,
        f"key must end in the query's width, {q.shape[-1]}, which is not 0",
    )
    domain.require(v.shape[-2] == k.shape[-2], f"value must have {k.shape[-2]} rows, as key has")
    if grouped:
        k, v = _shared("key", k, q.shape[-3]), _shared("value", v, q.shape[-3])
    domain.common_shape(
        "value", v.shape[:-2], domain.common_shape("key", k.shape[:-2], q.shape[:-2])
    )
    return k, v


def _shared(name: str, x: Tracked, heads: int) -> Tracked:
    own = x.shape[-3]
    domain.require(
        own and heads % own == 0, f"{name} must have a number of heads that divides {heads}"
    )
    return x if own == heads else x.moved(lambda array: np.repeat(array, heads // own, -3))


def attended(q: Tracked, k: Tracked, v: Tracked, how: Scoring) -> Attended:
    p, scores = q.p, _scores(q, k, how.scale)
    capped = _capped(scores, how.softcap)
    masked, hidden = _masked(capped, how)
    blind = np.asarray(hidden.all(-1, keepdims=True))
    weights = _unless(blind, _weights(_unless(blind, masked), how.sink))
    found = products.matmul(weights, v)
    # An online kernel divides last, so its sum has weights of up to 1.
    found = or_not_finite(found, v.size.sum(-2, keepdims=True) > p.accumulator.largest)
    odd_score = hidden & ~(np.isfinite(scores.value) & np.isfinite(scores.likely))
    # Scores of −inf throughout may be taken for a mask.
    odd_score |= ~blind & np.isneginf(masked.value).all(-1, keepdims=True)
    odd_row, usual = odd_score.any(-1, keepdims=True), np.isfinite(v.value)
    odd = odd_row if every(usual) else odd_row | (hidden @ ~usual)
    return Attended(scores, capped, masked, unknown(weights, odd_row), unknown(found, odd))


@np.errstate(all="ignore")
def by_blocks(
    q: Tracked, k: Tracked, v: Tracked, how: Scoring, stages: Sequence[str] = ("result",)
) -> list[Tracked]:
    """Those stages of `(batch, heads, length, width)` operands, without holding all scores at once."""
    k, v = checked_operands(q, read(q.p, "key", k), read(q.p, "value", v), grouped=True)
    is_alike = q.shape[0] == k.shape[0] == v.shape[0]
    domain.require(is_alike, f"key and value must have the query's batch of {q.shape[0]}")
    return in_blocks(q, k, v, _spread(how, q.p, (*q.shape[:3], k.shape[2])), stages)


def in_blocks(
    q: Tracked, k: Tracked, v: Tracked, how: Scoring, stages: Sequence[str] = ("result",)
) -> list[Tracked]:
    """Those stages of checked operands: some heads at a time, or some queries of one head."""
    heads = np.broadcast_shapes(*(x.shape[:-2] for x in (q, k, v)))
    shape = (*heads, q.shape[-2], k.shape[-2])
    if math.prod(shape) <= _MOST_SCORES:
        found = attended(q, k, v, how)
        return [getattr(found, name) for name in stages]
    q, k, v = (_broadcast(x, (*heads, *x.shape[-2:])) for x in (q, k, v))
    how = _spread(how, q.p, shape)
    is_tame = [*stages] == ["result"] and not (how.softcap or how.sink or how.biases[1:])
    is_tame = is_tame and tame_attention.is_tame(q, k, v, _factor(q, how.scale))
    return _by_heads(q, k, v, how, stages, is_tame)


def _broadcast(x: Tracked, shape: tuple[int, ...]) -> Tracked:
    return x.moved(lambda array: domain.broadcast("attn_mask", array, shape))


def _spread(how: Scoring, p: Precision, shape: tuple[int, ...]) -> Scoring:
    biases = [_broadcast(read(p, "attn_mask", each), shape) for each in how.biases]
    sink = how.sink and _broadcast(read(p, "attn_mask", how.sink), (*shape[:-1], 1))
    seen = domain.broadcast("attn_mask", how.seen, shape)
    return replace(how, biases=biases, seen=seen, sink=sink)


def _part(x: Tracked, at: Any) -> Tracked:
    """The parts are joined again, so none has fewer draws than the whole."""
    return x[at].but(draws=x.draws)


def _scoring_at(how: Scoring, at: Any) -> Scoring:
    biases, sink = [_part(each, at) for each in how.biases], how.sink and _part(how.sink, at)
    return replace(how, biases=biases, seen=how.seen[at], sink=sink)


def _joined(parts: Sequence[Sequence[Tracked]], axis: int) -> list[Tracked]:
    stages = zip(*parts, strict=True)
    return [joined(each, lambda arrays: np.concatenate(arrays, axis)) for each in stages]


def _by_heads(
    q: Tracked, k: Tracked, v: Tracked, how: Scoring, stages: Sequence[str], is_tame: bool
) -> list[Tracked]:
    axes = [at for at, size in enumerate(q.shape[:-2]) if size > 1]
    if how.seen.size <= _MOST_SCORES or not axes:
        return _by_queries(q, k, v, how, stages, is_tame)
    count = q.shape[axis := axes[0]]
    step = max(_MOST_SCORES * count // how.seen.size, 1)
    places = [(*[slice(None)] * axis, slice(at, at + step)) for at in range(0, count, step)]
    parts = [
        _by_heads(_part(q, at), _part(k, at), _part(v, at), _scoring_at(how, at), stages, is_tame)
        for at in places
    ]
    return _joined(parts, axis)


def _by_queries(
    q: Tracked, k: Tracked, v: Tracked, how: Scoring, stages: Sequence[str], is_tame: bool
) -> list[Tracked]:
    memory = tame_attention.Memory.of(k, v) if is_tame else None

    def block(at: Any) -> list[Tracked]:
        queries, own = _part(q, at), _scoring_at(how, at)
        if memory and (quick := _tamely(queries, memory, own)):
            return [quick]
        found = attended(queries, k, v, own)
        return [getattr(found, name) for name in stages]

    count = q.shape[-2]
    blocks = max(min(-(-how.seen.size // _MOST_SCORES), count // _LEAST_QUERIES), 1)
    ends = [count * at // blocks for at in range(blocks + 1)]
    return _joined([block(np.s_[..., low:high, :]) for low, high in pairwise(ends)], -2)


def _tamely(q: Tracked, memory: tame_attention.Memory, how: Scoring) -> Tracked | None:
    """A bias near the dtype's lowest number is a mask, as long as each query sees some key."""
    seen, bias = how.seen, None
    if how.biases:
        if not how.biases[0].is_exact:
            return None
        bias = how.biases[0].value
        seen = seen & ~(bias < -q.p.storage.largest / 2)
        bias = np.where(seen, bias, 0)
    scale = float(_factor(q, how.scale))
    if every(seen):
        return tame_attention.attended(q, memory, scale, None, bias)
    if not every(seen.any(-1)):
        return None
    used = np.flatnonzero(seen.any(tuple(range(seen.ndim - 1))))[-1] + 1
    bias = None if bias is None else bias[..., :used]
    return tame_attention.attended(q, memory, scale, seen[..., :used], bias)


def _factor(q: Tracked, scale: float | None) -> Any:
    work = q.p.work
    return 1 / np.sqrt(work(q.shape[-1])) if scale is None else work(domain.number("scale", scale))


def _scores(q: Tracked, k: Tracked, scale: float | None) -> Tracked:
    p, factor = q.p, _factor(q, scale)
    root = np.sqrt(np.abs(factor))
    # The root is rounded too, and so is its product with each operand.
    left, right = (
        multiply(x, Tracked.exact(p, by).within(p.error(2) * root))
        for x, by in ((q, np.sign(factor) * root), (k, root))
    )
    found = products.matmul(left, right.moved(lambda array: array.mT))
    if p.values_only:
        return found
    unscaled = q.size @ k.size.mT
    return unknown(
        found.within(np.minimum(unscaled, p.tiny) * (1 + np.abs(factor))),
        unscaled > p.accumulator.largest,
    )


def _capped(scores: Tracked, softcap: float) -> Tracked:
    if not domain.number("softcap", softcap, 0):
        return scores
    return multiply(FUNCTIONS["tanh"](divide(scores, softcap)), softcap)


def _masked(scores: Tracked, how: Scoring) -> tuple[Tracked, Array]:
    """The scores under the mask, and which keys it hides."""
    hidden = unseen = ~domain.broadcast("attn_mask", how.seen, scores.shape)
    scores = scores.but(addends=None)
    for bias in how.biases:
        hidden = hidden | np.isneginf(domain.broadcast("attn_mask", bias.value, scores.shape))
        scores = _with_bias(scores, bias)
    return _unless(unseen, scores, -np.inf), hidden


def _with_bias(scores: Tracked, bias: Tracked) -> Tracked:
    """Beside the dtype's lowest number, as masks have it, the sum may overflow to −inf and do no harm."""
    found = add(scores, bias)
    if not some(np.isinf(found.likely)):
        return found
    sinks = (
        (found.value < 0)
        & np.isfinite(found.radius)
        & (found.value.max(-1, keepdims=True, initial=-np.inf) > found.value / 2)
    )
    return replace(
        found, likely=np.where(sinks & np.isinf(found.likely), found.radius, found.likely)
    )


def _weights(scores: Tracked, sink: Tracked | None) -> Tracked:
    softmax = in_float32(normalising.softmax, scores.p)
    if sink is None:
        return softmax(scores)
    return softmax(joined((scores, sink), lambda parts: np.concatenate(parts, -1)))[..., :-1]


def _unless(where: Array, x: Tracked, other: float = 0) -> Tracked:
    return picked(~where, x, other) if some(where) else x
