"""How attention nodes lay out their heads and their caches."""

import numpy as np

from reference.numerics import Tracked, domain
from reference.numerics.tracked import joined


def split_heads(name: str, x: Tracked, count: int | None) -> Tracked:
    """From `(batch, length, heads·width)` to `(batch, heads, length, width)`."""
    domain.has_rank(name, x, 3)
    if not count or count < 0 or x.shape[2] % count:
        raise ValueError(f"{count} heads do not divide the {x.shape[2]} features of {name}")
    return heads_first(x.reshape(*x.shape[:2], count, x.shape[2] // count))


def heads_first(x: Tracked) -> Tracked:
    return x.moved(lambda array: array.swapaxes(1, 2))


def merged_heads(x: Tracked) -> Tracked:
    batch, heads, length, width = x.shape
    return heads_first(x).reshape(batch, length, heads * width)


def check_past(name: str, past: Tracked, new: Tracked) -> None:
    """It may have any length."""
    domain.has_rank(name, past, 4)
    domain.has_shape(name, past, (*new.shape[:2], past.shape[2], new.shape[3]))


def appended(name: str, past: Tracked | None, new: Tracked) -> Tracked:
    if past is None:
        return new
    check_past(name, past, new)
    return joined((past, new), lambda parts: np.concatenate(parts, 2))


def check_pair(key: Tracked | None, value: Tracked | None, prefix: str = "past_") -> None:
    is_paired = (key is None) == (value is None)
    domain.require(is_paired, f"{prefix}key and {prefix}value must be given together")
