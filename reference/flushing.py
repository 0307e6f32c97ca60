"""What a processor that reads subnormals as zero does to a kernel that compares and then copies."""

from dataclasses import replace

import numpy as np

from reference.answers import Bounded
from reference.precision import Array, Precision


def or_passed_through(p: Precision, found: Bounded, x: Array) -> Bounded:
    """Also accepts a subnormal x itself, which such a processor does not find to be below zero."""

    def copied() -> list[Bounded]:
        return [Bounded.exact(np.where(np.abs(x) < p.flush, x, found.value))]

    return replace(found, alternatives=copied)
