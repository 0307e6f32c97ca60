"""The weights that a pattern's graph holds. Runtimes fold only what is constant."""

import math

import numpy as np

from reference.numerics import Array


def table(*shape: int, start: int = 0) -> Array:
    """Scattered multiples of 1/16 between −1 and 1, which are not 0 and which every dtype holds."""
    places = np.arange(start, start + math.prod(shape))
    return (2 * ((places * (places + 3) * 7 // 2 + places // 5) % 16) - 15).reshape(shape) / 16
