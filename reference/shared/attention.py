"""The steps of attention, with what its variants do to the scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from reference.numerics import Array, Tracked, domain, normalising, products
from reference.numerics.arithmetic import add, divide, multiply
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import or_not_finite, picked, read, unknown
from reference.numerics.quick import every, some
from reference.numerics.tracked import joined
from reference.shared.rows import in_float32

_MOST_SCORES = 1 << 18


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
    shape = (*q.shape[:3], k.shape[2])

    def spread(x: Tracked, to: tuple[int, ...]) -> Tracked:
        return read(q.p, "attn_mask", x).moved(lambda a: domain.broadcast("attn_mask", a, to))

    biases = [spread(each, shape) for each in how.biases]
    sink = how.sink and spread(how.sink, (*shape[:3], 1))
    seen = domain.broadcast("attn_mask", how.seen, shape)
    return _in_halves(q, k, v, replace(how, biases=biases, seen=seen, sink=sink), stages)


def _in_halves(
    q: Tracked, k: Tracked, v: Tracked, how: Scoring, stages: Sequence[str]
) -> list[Tracked]:
    if how.seen.size <= _MOST_SCORES or math.prod(q.shape[:3]) == 1:
        found = attended(q, k, v, how)
        return [getattr(found, name) for name in stages]
    axis = next(at for at, size in enumerate(q.shape) if size > 1)

    def half(some: slice) -> list[Tracked]:
        at = (*[slice(None)] * axis, some)
        biases, sink = [each[at] for each in how.biases], how.sink and how.sink[at]
        own = replace(how, biases=biases, seen=how.seen[at], sink=sink)
        return _in_halves(q[at], k[at[:2]], v[at[:2]], own, stages)

    middle = q.shape[axis] // 2
    pairs = zip(half(slice(middle)), half(slice(middle, None)), strict=True)
    return [joined(pair, lambda parts: np.concatenate(parts, axis)) for pair in pairs]


def _scores(q: Tracked, k: Tracked, scale: float | None) -> Tracked:
    p = q.p
    factor = (
        1 / np.sqrt(p.work(q.shape[-1])) if scale is None else p.work(domain.number("scale", scale))
    )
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
