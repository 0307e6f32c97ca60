from dataclasses import replace

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain, normalising, products
from reference.numerics.arithmetic import add, multiply
from reference.numerics.named import Values, or_not_finite, picked, read, unknown
from reference.shared.rows import in_float32


@Definition
def scaled_dot_product_attention(
    p: Precision,
    query: Values,
    key: Values,
    value: Values,
    attn_mask: Values | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tracked:
    """`softmax(scale·query·keyᵀ + mask)·value`, where scale is `1/√E` by default. A boolean mask
    says which keys take part, and a real one is added. With `is_causal`, query i sees the keys up
    to i. A query that sees no key gives zeros. With `enable_gqa`, each head of key and value serves
    a run of the query's heads.

    Domain: query is `(…, L, E)`, key `(…, S, E)` and value `(…, S, V)`; E is not 0. The mask
    broadcasts to `(…, L, S)`, and does not go with is_causal.

    Bound: two of `matmul` around a `softmax`. The scale may meet the query, the scores, or both
    operands by its root. Those, the scores and the weights may each be rounded to the dtype. Where
    a masked score or value is not finite, any result conforms.

    Conventions: ONNX has an Attention node from opset 23.
    """
    q, k, v = (read(p, *given) for given in (("query", query), ("key", key), ("value", value)))
    least = 3 if domain.flag("enable_gqa", enable_gqa) else 2
    domain.require(
        min(len(x.shape) for x in (q, k, v)) >= least,
        f"query, key and value must have {least} axes or more",
    )
    domain.require(
        k.shape[-1] == q.shape[-1] > 0,
        f"key must end in the query's width, {q.shape[-1]}, which is not 0",
    )
    domain.require(v.shape[-2] == k.shape[-2], f"value must have {k.shape[-2]} rows, as key has")
    if enable_gqa:
        k, v = _shared("key", k, q.shape[-3]), _shared("value", v, q.shape[-3])
    domain.common_shape(
        "value", v.shape[:-2], domain.common_shape("key", k.shape[:-2], q.shape[:-2])
    )
    factor = (
        1 / np.sqrt(p.work(q.shape[-1])) if scale is None else p.work(domain.number("scale", scale))
    )
    scores = _scores(q, k, factor)
    masked, hidden = _masked(scores, attn_mask, domain.flag("is_causal", is_causal))
    blind = hidden.all(-1, keepdims=True)
    weights = picked(~blind, in_float32(normalising.softmax, p)(picked(~blind, masked, 0)), 0)
    found = products.matmul(weights, v)
    # An online kernel divides last, so its sum has weights of up to 1.
    found = or_not_finite(found, v.size.sum(-2, keepdims=True) > p.accumulator.largest)
    odd_score = hidden & ~(np.isfinite(scores.value) & np.isfinite(scores.likely))
    # Scores of −inf throughout may be taken for a mask.
    odd_score |= ~blind & np.isneginf(masked.value).all(-1, keepdims=True)
    return unknown(found, odd_score.any(-1, keepdims=True) | (hidden @ ~np.isfinite(v.value)))


def _shared(name: str, x: Tracked, heads: int) -> Tracked:
    own = x.shape[-3]
    domain.require(
        own and heads % own == 0, f"{name} must have a number of heads that divides {heads}"
    )
    return x.moved(lambda array: np.repeat(array, heads // own, -3))


def _scores(q: Tracked, k: Tracked, factor: np.floating) -> Tracked:
    p, root = q.p, np.sqrt(np.abs(factor))
    # The root is rounded too, and so is its product with each operand.
    left, right = (
        multiply(x, Tracked.exact(p, by).within(p.error(2) * root))
        for x, by in ((q, np.sign(factor) * root), (k, root))
    )
    found = products.matmul(left, right.moved(lambda array: array.mT))
    unscaled = q.size @ k.size.mT
    return unknown(
        found.within(np.minimum(unscaled, p.tiny) * (1 + np.abs(factor))),
        unscaled > p.accumulator.largest,
    )


def _masked(scores: Tracked, mask: Values | None, is_causal: bool) -> tuple[Tracked, Array]:
    """The scores under the mask, and which keys it hides."""
    if mask is None:
        seen = np.tri(*scores.shape[-2:], dtype=np.bool_) if is_causal else np.array(True)
    else:
        domain.require(not is_causal, "attn_mask must be absent with is_causal")
        if isinstance(mask, Tracked) or np.asarray(mask).dtype != bool:
            added = read(scores.p, "attn_mask", mask)
            hidden = np.isneginf(domain.broadcast("attn_mask", added.value, scores.shape))
            return _with_bias(scores, added), hidden
        seen = np.asarray(mask)
    seen = domain.broadcast("attn_mask", seen, scores.shape)
    return picked(seen, scores, -np.inf), ~seen


def _with_bias(scores: Tracked, bias: Tracked) -> Tracked:
    """Beside the dtype's lowest number, as masks have it, the sum may overflow to −inf and do no harm."""
    found = add(replace(scores, addends=None), bias)
    sinks = (
        (found.value < 0)
        & np.isfinite(found.radius)
        & (found.value.max(-1, keepdims=True, initial=-np.inf) > found.value / 2)
    )
    return replace(
        found, likely=np.where(sinks & np.isinf(found.likely), found.radius, found.likely)
    )
