import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, ByHand, Precision, Tracked, domain
from reference.numerics.arithmetic import multiply
from reference.numerics.named import picked, read
from reference.numerics.sums import total
from reference.ops.embeddings.embedding_bag import bag_slots, embedding_bag
from reference.shared.scattering import by_place


@ByHand
def embedding_bag_grad(
    p: Precision,
    grad_output: ArrayLike,
    weight: ArrayLike,
    indices: ArrayLike,
    offsets: ArrayLike | None = None,
    per_sample_weights: ArrayLike | None = None,
    *,
    mode: str = "mean",
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tracked:
    """The gradient of `embedding_bag` with respect to its weight. Each entry that counts adds its
    bag's gradient to its row: times its own weight, over the bag's size, or under max where it
    holds the largest value.

    Domain: that of `embedding_bag`; grad_output has the shape of its result.

    Bound: a term's factor and product are each rounded to the dtype, and a row is a `sum` of its
    terms. Where rows tie under max, each may get any share.
    """
    attrs = {"mode": mode, "include_last_offset": include_last_offset, "padding_idx": padding_idx}
    forward = embedding_bag.formula(p, weight, indices, offsets, per_sample_weights, **attrs)
    g, table = read(p, "grad_output", grad_output), p.real("weight", weight)
    domain.has_shape("grad_output", g, forward.value.shape)
    named = domain.integers("indices", indices)
    slots, present = bag_slots(named, offsets, include_last_offset, padding_idx, len(table))
    bags, entries = np.nonzero(present)[0], slots[present]
    terms, rows = g[bags], named.ravel()[entries]
    if per_sample_weights is not None:
        terms = multiply(
            terms, read(p, "per_sample_weights", per_sample_weights).reshape(named.size, 1)[entries]
        )
    elif mode == "mean":
        terms = multiply(
            terms, Tracked.constant(p, 1 / present.sum(1, keepdims=True)[bags].astype(p.work))
        )
    elif mode == "max":
        terms = _of_the_largest(terms, table[rows], forward.value[bags], bags, rows)
    places = rows[:, None] * table.shape[1] + np.arange(table.shape[1])
    found = by_place(
        terms.reshape(places.size), places.ravel(), table.size, 0, lambda each, _: total(each)
    )
    return found.reshape(*table.shape)


def _of_the_largest(terms: Tracked, values: Array, top: Array, bags: Array, rows: Array) -> Tracked:
    """For each entry and column. The first of the largest takes it."""
    holds = (values == top) | (np.abs(values - top) < 2 * terms.p.flush)
    first = np.full((bags.max(initial=0) + 1, values.shape[1]), len(bags))
    entry = np.arange(len(bags))[:, None]
    np.minimum.at(first, bags, np.where(values == top, entry, len(bags)))
    tied = np.zeros(first.shape, bool)
    np.logical_or.at(tied, bags, holds & (rows[:, None] != np.append(rows, 0)[first[bags]]))
    doubt = np.where(
        holds & tied[bags], np.nan_to_num(np.abs(terms.value), nan=np.inf, posinf=np.inf), 0
    )
    return picked(entry == first[bags], terms, 0).within(doubt, 1)
