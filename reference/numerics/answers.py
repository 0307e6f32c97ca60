"""The two kinds of right answer: a value with an error bound, and a set of discrete results."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from reference.numerics.precision import Array
from reference.numerics.quick import record


@record
class Bounded:
    """For each element: the true value, and how far from it a conforming result may lie.

    `scale` is S, the sum of the magnitudes of the formula's terms. Beside the true value, NaN
    conforms where the definition is `indeterminate`, and any non-finite result where an
    intermediate `overflows`. `alternatives` gives other right answers, each valid element by
    element, and `leeway` their reason; it is only called when a result misses this one. An integer
    `value` fixes the dtype, and so does `dtype`. A formula's answer also has the `likely` error, and
    the number of independent sums, or `draws`, behind it. Where the op's own
    specification leaves an element `unspecified`, its wide bound is no weakness of ours.
    A code must also lie between its `ends`, since rounding opens only the side of the nearer tie.
    One that `has_gaps` knows nothing of some elements, so that a pass says little however sharp
    the others are. The bound of one that `is_sampled` is no worst case: it is the limit on one
    element's error that its likely error gives.
    """

    value: Array
    scale: Array
    bound: Array
    indeterminate: Array | bool = False
    overflows: Array | bool = False
    alternatives: Callable[[], Iterable["Bounded"]] = tuple
    leeway: str = ""
    likely: Array | None = None
    draws: float = math.inf
    dtype: str = ""
    unspecified: Array | bool = False
    ends: tuple[Array, Array] | None = None
    mismatch: Callable[[Sequence[Array]], str | None] | None = None  # As a `Discrete` has.
    has_gaps: bool = False
    is_sampled: bool = False

    @staticmethod
    def exact(value: Array, floor: float = 0.0) -> "Bounded":
        """A result that takes no arithmetic. `floor` lets a subnormal be flushed."""
        return Bounded(value, np.abs(value), np.full(np.shape(value), floor))


@dataclass(frozen=True)
class Discrete:
    """One right answer, and a test for the others: `objection` says why a result is not one.

    `mismatch` is given all the outputs, each right by itself, and says why they do not go together.
    """

    value: Array
    objection: Callable[[Array], str | None]
    mismatch: Callable[[Sequence[Array]], str | None] = field(
        default=lambda outputs: None, kw_only=True
    )
    dtype: str = field(default="", kw_only=True)


Answer: TypeAlias = Bounded | Discrete
