"""Embedding bags, one bag at a time."""

import itertools

import numpy as np

from benchmarks.honest.arithmetic import (
    BACKWARDS,
    DIVIDE_FIRST,
    FLUSHED,
    NATIVE,
    PLAIN,
    WIDE,
    Arithmetic,
    at_least,
    kernels,
)
from reference.numerics import Array


def _embedding_bag(
    arithmetic: Arithmetic,
    weight: Array,
    indices: Array,
    offsets: Array | None,
    per_sample_weights: Array | None,
    mode: str,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Array:
    if offsets is None:
        edges = np.arange(len(indices) + 1) * indices.shape[1]
    else:
        edges = offsets if include_last_offset else np.append(offsets, indices.size)
    named = indices.ravel()
    rows = weight[named]
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(-1, 1)
    counts = named != (-1 if padding_idx is None else padding_idx % len(weight))
    found = at_least(32, np.zeros((len(edges) - 1, weight.shape[1]), weight.dtype))
    for at, (start, end) in enumerate(itertools.pairwise(edges.tolist())):
        bag = rows[start:end][counts[start:end]]
        if len(bag) and mode == "max":
            found[at] = bag.max(axis=0)
        elif len(bag):
            found[at] = arithmetic.mean(bag, len(bag) if mode == "mean" else 1, 0)
    return found


KERNELS = kernels(
    "embedding_bag", plain=(_embedding_bag, WIDE, PLAIN, NATIVE, FLUSHED, BACKWARDS, DIVIDE_FIRST)
)
