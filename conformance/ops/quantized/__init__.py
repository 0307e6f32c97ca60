"""The strategy for codes, which these ops share."""

import math

import numpy as np

from conformance.core.dtypes import numpy_dtype
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from reference.numerics import Array
from reference.numerics.grids import Grid, grid_of

_STYLES = ("any", "like weights", "any", "ends", "one end", "near the middle")


def grid_for(draw: Draw, name: str) -> Grid:
    """That of an input's dtype, unless the op names a format."""
    dtype = next(tensor.dtype for tensor in draw.variant.inputs if tensor.name == name)
    return grid_of(numpy_dtype(draw.attrs.get("format") or dtype))


def codes(draw: Draw, shape: tuple[int, ...], grid: Grid) -> Array:
    if not (count := math.prod(shape)):
        return np.zeros(shape)
    style, rng = draw.choice(_STYLES), draw.rng
    middle, span = grid.nearest(np.array((grid.least + grid.most) / 2)), grid.most - grid.least
    if grid.is_whole:
        found = rng.integers(int(grid.least), int(grid.most) + 1, count).astype(float)
    else:
        low, high = np.log2([grid.smallest_normal / 2**grid.digits, grid.most])
        found = regimes.signs(rng, count) * 2 ** rng.uniform(low, high, count)
    if style == "like weights":
        found = rng.normal(middle, span / 8, count)
    elif style == "near the middle":
        draw.note("ties and exact values")
        found = middle + rng.integers(-3, 4, count)
    elif style != "any":
        draw.note("saturation bands")
        ends = [grid.most, grid.least]
        if style == "one end":  # Long sums of these pass 2²⁴, and 2³¹.
            found = np.full(count, float(draw.choice(ends)))
        regimes.planted(rng, found, ends, 0.5 * (style == "ends"))
    return grid.nearest(found).reshape(shape)


def all_codes(draw: Draw) -> dict[str, Array]:
    names = [tensor.name for tensor in draw.variant.inputs]
    return {name: codes(draw, draw.shape(name), grid_for(draw, name)) for name in names}
