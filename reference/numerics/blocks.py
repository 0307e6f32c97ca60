"""Works through a large array some rows at a time, which is faster and keeps the temporaries small."""

from collections.abc import Callable, Sequence

import numpy as np

from reference.numerics.tracked import Tracked, joined

_MOST_ELEMENTS = 1 << 17
_LEAST_ROWS = 16  # Rows count as independent evidence only within a block.


def by_rows(step: Callable[[Tracked], Sequence[Tracked]], x: Tracked) -> Sequence[Tracked]:
    """`step` treats each index of the first axis by itself, and keeps that axis in each result."""
    rows = max(_MOST_ELEMENTS * len(x.value) // max(x.value.size, 1), _LEAST_ROWS)
    if len(x.value) < 2 * rows:
        return step(x)
    starts = range(0, len(x.value) - rows + 1, rows)
    parts = [step(x[start : None if start == starts[-1] else start + rows]) for start in starts]
    return [joined(each, np.concatenate) for each in zip(*parts, strict=True)]


def along_rows(step: Callable[[Tracked], Tracked], x: Tracked) -> Tracked:
    """`step` works along the last axis."""
    if x.value.size <= _MOST_ELEMENTS or len(x.shape) < 2:
        return step(x)
    (found,) = by_rows(lambda rows: [step(rows)], x.reshape(-1, x.shape[-1]))
    return found.reshape(*x.shape[:-1], *found.shape[1:])
