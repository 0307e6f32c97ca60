from typing import Any

import numpy as np

from reference.numerics import Array, Bounded, Definition, Precision, Values, domain
from reference.numerics.selections import place_of_largest
from reference.shared.rows import filled_axes, not_empty, ordered, reduced


@Definition
def argmax(
    p: Precision, input: Values, *, dim: int | None = None, keepdim: bool = False
) -> Bounded:
    """The place of the largest element along `dim`, or in the flattened input. Of equal ones, it is
    the first.

    Domain: no NaN, and that axis is not empty.

    Bound: exact, as int64.
    """
    axis = None if dim is None else domain.whole("dim", dim)
    found = reduced(
        lambda rows: place_of_largest(not_empty(rows), -1), ordered(p, input), axis, keepdim
    )
    places = found.value.astype(np.int64)
    return Bounded(places, places, np.broadcast_to(found.radius, found.shape))


@argmax.for_integers
def _(input: Array, *, dim: int | None, keepdim: bool) -> Array:
    axes = filled_axes(input, None if dim is None else domain.whole("dim", dim))
    axis: Any = axes[0] if len(axes) == 1 else None
    return input.argmax(axis, keepdims=domain.flag("keepdim", keepdim)).astype(np.int64)
