import numpy as np

from reference.numerics import Definition, Precision, Tracked, domain
from reference.numerics.named import Values, read
from reference.shared.attention import Scoring, checked_operands, in_blocks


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
    k, v = checked_operands(q, k, v, domain.flag("enable_gqa", enable_gqa))
    if domain.flag("is_causal", is_causal):
        domain.require(attn_mask is None, "attn_mask must be absent with is_causal")
        scoring = Scoring(scale, seen=np.tri(q.shape[-2], k.shape[-2], dtype=np.bool_))
    elif isinstance(attn_mask, Tracked) or np.asarray(attn_mask).dtype != bool:
        scoring = Scoring(
            scale, biases=[] if attn_mask is None else [read(p, "attn_mask", attn_mask)]
        )
    else:
        scoring = Scoring(scale, seen=np.asarray(attn_mask))
    return in_blocks(q, k, v, scoring)[0]
