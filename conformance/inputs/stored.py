"""Hard values in the dtypes that only formulas take: float8 and complex numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.core.dtypes import is_float, is_float8, rounded
from reference.numerics import FORMATS, Array, Format
from reference.numerics.grids import grid_of


def takes_hard_values(dtype: np.dtype[Any]) -> bool:
    """A scale in e8m0 has no sign and no 0, so it keeps to its example's values, as codes do."""
    is_real = is_float(dtype) or is_float8(dtype)
    return dtype.kind == "c" or (is_real and dtype.name != "float8_e8m0fnu")


def in_dtype_of(example: Array, values: Callable[[Array, Format], Array]) -> Array:
    """`values` draws reals for an example and a format. They are cut to the format's range."""
    if example.dtype.kind == "c":
        found = in_dtype_of(example.real, values).astype(example.dtype)
        found.imag = in_dtype_of(example.imag, values)
        return found
    form, has_infinity = _format(example.dtype)
    drawn = values(example, form)
    largest = np.where(np.isinf(drawn) & has_infinity, np.inf, form.largest)
    return rounded(np.clip(drawn, -largest, largest), example.dtype.name)


def _format(dtype: np.dtype[Any]) -> tuple[Format, bool]:
    if not is_float8(dtype):
        return FORMATS[dtype.name], True
    grid = grid_of(dtype)
    return Format(grid.digits, grid.smallest_normal, grid.most, False), grid.beyond == np.inf
