"""The values that codes can take: whole numbers in a range, or reals of a few bits."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics.precision import Array


@dataclass(frozen=True)
class Grid:
    """Whole numbers have no `digits`. `beyond` is what a real past the range becomes unless it
    saturates: NaN or inf, where the format has them.
    """

    least: float
    most: float
    digits: int = 0
    smallest_normal: float = 0
    beyond: float | None = None

    @property
    def is_whole(self) -> bool:
        return not self.digits

    def nearest(self, values: Array, saturate: bool = True) -> Array:
        """A tie goes to the even code."""
        if self.is_whole:
            return np.clip(np.rint(values), self.least, self.most)
        exponent = np.frexp(np.clip(np.abs(values), self.smallest_normal, 2 * self.most))[1]
        spacing = np.ldexp(1.0, exponent - self.digits)
        found = np.rint(values / spacing) * spacing
        if saturate or self.beyond is None:
            return np.clip(found, self.least, self.most)
        return np.where(np.abs(found) > self.most, np.copysign(self.beyond, found), found)


_REALS = {
    "float8_e4m3fn": Grid(-448, 448, 4, 2.0**-6, np.nan),
    "float8_e4m3fnuz": Grid(-240, 240, 4, 2.0**-7, np.nan),
    "float8_e5m2": Grid(-57344, 57344, 3, 2.0**-14, np.inf),
    "float8_e5m2fnuz": Grid(-57344, 57344, 3, 2.0**-15, np.nan),
    "float6_e2m3fn": Grid(-7.5, 7.5, 4, 1),
    "float6_e3m2fn": Grid(-28, 28, 3, 0.25),
    "float4_e2m1fn": Grid(-6, 6, 2, 1),
}


def grid_of(dtype: np.dtype[Any]) -> Grid:
    """By its name, since numpy itself lacks most of these dtypes."""
    name = dtype.metadata.get("format", dtype.name) if dtype.metadata else dtype.name
    if name in _REALS:
        return _REALS[name]
    if not (whole := re.fullmatch(r"(u?)int(2|4|8|16|32)", name)):
        raise ValueError(f"codes cannot be {name}")
    count = 2 ** int(whole[2])
    return Grid(0, count - 1) if whole[1] else Grid(-count // 2, count // 2 - 1)


def in_format(name: str, values: ArrayLike, format: str) -> Array:
    """Codes that a wider dtype holds. That of the result knows their format, for `grid_of`."""
    held = np.asarray(values)
    dtype = np.dtype(held.dtype, metadata={"format": str(format)})
    grid = grid_of(dtype)
    if grid.is_whole:
        own = held.dtype.kind in "iu" and np.iinfo(held.dtype)
        is_wide = own and own.min <= grid.least and grid.most <= own.max
    else:
        is_wide = held.dtype == np.float32
    if not is_wide:
        raise ValueError(f"{name} cannot hold {format} codes in {held.dtype}")
    wide = held.astype(np.float64)
    if not ((grid.nearest(wide) == wide) | ~np.isfinite(wide)).all():
        raise ValueError(f"{name} must hold {format} codes")
    return held.view(dtype)
