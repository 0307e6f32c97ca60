"""Bags, pooling and sizes."""

from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.faulty.base import (
    ATTRIBUTE,
    BOUNDARY,
    FORMULA,
    LENGTH,
    MEMORY,
    PRECISION,
    RANGE,
    SHAPE,
    Base,
    Step,
    same,
    summed,
    summed_in_storage,
    through,
)


def _real_entries(bag: Any, a: Any) -> Any:
    return (
        np.ones(len(bag), bool) if a.padding_idx is None else bag != a.padding_idx % len(a.weight)
    )


def _bags(
    a: Any,
    counted: Step = _real_entries,
    total: Step = summed,
    largest: Step = lambda rows: rows.max(0),
    divisor: Step = lambda rows, bag: len(rows),
    empty: Step = lambda previous: 0,
) -> Any:
    flat = a.indices.ravel()
    if a.offsets is None:
        edges = list(np.arange(len(a.indices) + 1) * a.indices.shape[1])
    else:
        edges = [*a.offsets, *([] if a.include_last_offset else [len(flat)])]
    out = np.zeros((len(edges) - 1, a.weight.shape[1]), a.weight.dtype)
    for i, (start, stop) in enumerate(pairwise(edges)):
        bag = flat[start:stop]
        rows = a.weight[bag]
        if a.per_sample_weights is not None:
            rows = rows * a.per_sample_weights.ravel()[start:stop, None]
        rows = rows[counted(bag, a)]
        if not len(rows):
            out[i] = empty(out[i - 1])
        elif a.mode == "max":
            out[i] = largest(rows)
        else:
            out[i] = total(rows, a, 0) / (divisor(rows, bag) if a.mode == "mean" else 1)
    return out


def _once_each(bag: Any, a: Any) -> Any:
    first = np.isin(np.arange(len(bag)), np.unique(bag, return_index=True)[1])
    return first & _real_entries(bag, a)


def _pool(a: Any, total: Step = summed, area: Step = lambda h, w: h * w) -> Any:
    *planes, h, w = a.input.shape
    return (total(a.input.reshape(*planes, h * w), a, -1) / area(h, w))[..., None, None]


def _first_area_kept() -> Step:
    """A cache whose key leaves out the width."""
    areas: dict[int, int] = {}
    return lambda h, w: areas.setdefault(h, h * w)


BAG = Base("embedding_bag", _bags)
POOL = Base("global_avg_pool", _pool)
SIZE = Base("size", lambda a: np.int64(a.input.shape[a.dim]))

KERNELS = (
    BAG.step("an empty bag is NaN", BOUNDARY, empty=lambda previous: np.nan),
    BAG.step("an empty bag repeats the one before", BOUNDARY, empty=same),
    BAG.step("the mean counts padding", FORMULA, divisor=lambda rows, bag: len(bag)),
    BAG.step("the maximum starts from 0", RANGE, largest=lambda rows: rows.max(0, initial=0)),
    BAG.step("the maximum starts from -1e9", RANGE, largest=lambda rows: rows.max(0, initial=-1e9)),
    BAG.step("the maximum sees 128 rows", LENGTH, largest=lambda rows: rows[:128].max(0)),
    BAG.step("counts a repeated index once", FORMULA, counted=_once_each),
    BAG.step("16-bit accumulator", PRECISION, total=summed_in_storage),
    BAG.step("counts in 8 bits", LENGTH, divisor=lambda rows, bag: len(rows) % 256),
    BAG.reads("indices are uint16", LENGTH, indices=through(np.uint16)),
    BAG.reads("offsets are int16", LENGTH, offsets=through(np.int16)),
    BAG.reads(
        "ignores a negative padding_idx", ATTRIBUTE, padding_idx=lambda i: i if i >= 0 else None
    ),
    BAG.reads(
        "any negative padding_idx is the last row", ATTRIBUTE, padding_idx=lambda i: max(i, -1)
    ),
    BAG.reads(
        "ignores per_sample_weights for int32 indices",
        ATTRIBUTE,
        lambda a: a.indices.dtype == np.int32,
        per_sample_weights=None,
    ),
    BAG.skips_tail(256, axis=0),
    BAG.skips_tail(4, axis=1),
    BAG.assumes_contiguous("weight"),
    POOL.step("assumes a square", FORMULA, area=lambda h, w: h * h),
    POOL.step("16-bit accumulator", PRECISION, total=summed_in_storage),
    POOL.step("caches the area by height", MEMORY, area=_first_area_kept()),
    POOL.then("drops the pooled axes", SHAPE, lambda y, a: y[..., 0, 0]),
    POOL.skips_tail(1024),
    POOL.assumes_contiguous("input"),
    SIZE.reads("drops the sign of dim", ATTRIBUTE, dim=abs),
    SIZE.reads("any negative dim is the last", ATTRIBUTE, dim=lambda dim: max(dim, -1)),
    SIZE.then("is int32", SHAPE, lambda y, a: y.astype(np.int32)),
    SIZE.then("passes through float32", PRECISION, lambda y, a: through(np.float32)(y)),
    SIZE.then("is 0 for any empty input", BOUNDARY, lambda y, a: y * (a.input.size > 0)),
)
