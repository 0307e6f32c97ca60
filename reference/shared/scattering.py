"""Reduces terms by the place that each is sent to."""

from collections.abc import Callable

import numpy as np

from reference.numerics import Array
from reference.numerics.tracked import Tracked, joined


def by_place(
    terms: Tracked,
    places: Array,
    size: int,
    fill: float,
    reduce: Callable[[Tracked, Array], Tracked],
) -> Tracked:
    """`reduce` gets rows of terms in their order, filled up to one length, and their true lengths.

    Places with about as many terms go together, so the filling at most doubles the work.
    """
    counts = np.bincount(places, minlength=size)
    starts, order = (
        np.cumsum(counts) - counts,
        np.append(np.argsort(places, kind="stable"), len(places)),
    )
    filled = joined((terms, Tracked.exact(terms.p, [fill])), np.concatenate)
    bits = np.frexp(counts)[1]
    groups = [np.flatnonzero(bits == each) for each in np.unique(bits)] or [np.arange(0)]
    parts = []
    for at in groups:
        slots = np.arange(counts[at].max(initial=1))
        table = np.where(slots < counts[at, None], starts[at, None] + slots, len(places))
        parts.append(reduce(filled[order[table]], counts[at]))
    return joined(parts, np.concatenate)[np.argsort(np.concatenate(groups))]
