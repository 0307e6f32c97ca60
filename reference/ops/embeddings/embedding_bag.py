from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, domain
from reference.numerics.terms import total


@ByHand
def embedding_bag(
    p: Precision,
    weight: ArrayLike,
    indices: ArrayLike,
    offsets: ArrayLike | None = None,
    per_sample_weights: ArrayLike | None = None,
    *,
    mode: str = "mean",
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Bounded:
    """The sum, mean or maximum of the rows of `weight` that each bag names. Entries equal to
    `padding_idx` do not count, and an empty bag gives zeros.

    Domain: 1-D indices with offsets that start at 0 and never fall, or 2-D indices without. With
    `include_last_offset` the last offset is the number of indices. `per_sample_weights` needs mode
    sum. No NaN takes part in a maximum.

    Bound: S is the sum of the terms' magnitudes. A weighted term takes one rounding, and the sum
    its own bound. A maximum is exact.

    Conventions: PyTorch's function takes the indices before the table. ONNX and TOPI have no such op.
    With mode max and no offsets at all, which is outside the domain, eager crashes the process.
    """
    domain.one_of("mode", mode, "mean", "sum", "max")
    table, named = p.real("weight", weight), domain.integers("indices", indices)
    domain.has_rank("weight", table, 2)
    domain.require(((named >= 0) & (named < len(table))).all(), "indices must name rows of weight")
    slots, present = bag_slots(named, offsets, include_last_offset, padding_idx, len(table))
    rows, present = table[named.ravel()[slots]], present[..., None]
    count = present.sum(axis=1)

    if per_sample_weights is not None:
        domain.require(mode == "sum", "per_sample_weights needs mode 'sum'")
        factors = p.real("per_sample_weights", per_sample_weights)
        domain.has_shape("per_sample_weights", factors, named.shape)
        return total(p, _weighted(p, rows, factors.ravel()[slots][..., None], present), axis=1)
    if mode == "max":
        largest = np.max(rows, axis=1, where=present, initial=-np.inf)
        domain.no_nan("weight", largest)
        return Bounded.exact(np.where(count > 0, largest, 0), p.flush)
    terms = Bounded.exact(np.where(present, rows, 0))
    return total(p, terms, axis=1, divisor=np.maximum(count, 1) if mode == "mean" else 1)


def bag_slots(
    indices: Array,
    offsets: ArrayLike | None,
    include_last_offset: bool,
    padding_idx: int | None,
    rows: int,
) -> tuple[Array, Array]:
    """Positions in the flat indices as a (bags, longest bag) table, and which of them count."""
    edges = _edges(indices, offsets, domain.flag("include_last_offset", include_last_offset))
    slots = edges[:-1, None] + np.arange(np.diff(edges).max(initial=0))
    present = slots < edges[1:, None]
    slots = np.where(present, slots, 0)
    if padding_idx is not None:
        padding = domain.whole("padding_idx", padding_idx)
        domain.require(-rows <= padding < rows, "padding_idx must name a row of weight")
        present &= indices.ravel()[slots] != padding % rows
    return slots, present


def _edges(indices: Array, offsets: ArrayLike | None, include_last_offset: bool) -> Array:
    domain.has_rank("indices", indices, 1, 2)
    if indices.ndim == 2:
        domain.require(offsets is None, "offsets must be absent when indices is 2-D")
        return np.arange(len(indices) + 1) * indices.shape[1]
    if offsets is None:
        raise ValueError("offsets is needed when indices is 1-D")
    edges = domain.integers("offsets", offsets)
    domain.has_rank("offsets", edges, 1)
    domain.require(edges.size and edges[0] == 0, "offsets must start at 0")
    if not include_last_offset:
        edges = np.append(edges, indices.size)
    domain.require(edges[-1] == indices.size, "offsets must end at the number of indices")
    domain.require((np.diff(edges) >= 0).all(), "offsets must not fall or pass the last index")
    return edges


def _weighted(p: Precision, rows: Array, factors: Array, present: Array) -> Bounded:
    """Products for each slot. A flushed factor or row is scaled by the other."""
    # 0·inf has no true value, and a slot that does not count contributes nothing at all.
    value = np.where(present, rows * factors, 0)
    terms = Bounded.exact(value)
    floor = np.where(present, p.tiny + p.flush * (np.abs(rows) + np.abs(factors)), 0)
    return replace(terms, bound=p.error(1) * terms.scale + floor, overflows=p.overflows(value))
