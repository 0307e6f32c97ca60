"""Attention that hides a key by adding the lowest number to its score, and not -inf."""

import math

import numpy as np
from numpy.typing import ArrayLike

from conformance.core.case import Case
from conformance.ledger.model import formula, formula_of
from conformance.ledger.observed import Observed
from reference.numerics import FORMATS, Array, Precision, Tracked


def a_hidden_score_outweighs_its_mask(seen: Observed) -> ArrayLike:
    """It is above all that its query sees by about the dtype's largest number, or more."""
    if (visible := _visible(seen.case)) is None:
        return False
    query, key, scale = seen.input("query"), seen.input("key"), seen.case.attrs["scale"]
    if seen.case.attrs["enable_gqa"]:
        key = np.repeat(key, query.shape[-3] // key.shape[-3], -3)
    scores = query @ key.mT * (1 / math.sqrt(query.shape[-1]) if scale is None else scale)
    best, hidden = (
        np.where(among, scores, -np.inf).max(-1, keepdims=True, initial=-np.inf)
        for among in (visible, ~visible)
    )
    return np.isfinite(best) & (hidden - best > 0.99 * FORMATS[seen.case.dtype].largest)


@formula
def hides_keys_with_the_lowest_number(case: Case, p: Precision) -> Tracked:
    """A causal or boolean mask becomes one that is added, of 0 and the dtype's lowest number."""
    if (visible := _visible(case)) is None:
        raise ValueError("it has no such mask")
    added = np.where(visible, 0, -FORMATS[case.dtype].largest)
    return formula_of(case, p, attn_mask=added, is_causal=False)


def _visible(case: Case) -> Array | None:
    if case.attrs["is_causal"]:
        return np.tri(*(case.inputs[name].shape[-2] for name in ("query", "key")), dtype=bool)
    mask = case.inputs.get("attn_mask")
    return mask if mask is not None and mask.dtype == bool else None
