"""Dtype names, and rounding to them."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from conformance.errors import known_name
from reference.precision import Array

FLOATS = ("float32", "float64", "float16", "bfloat16")
CODES = ("uint8", "int8")
INDICES = ("int64", "int32")

_ALIASES = {
    **{f"{prefix}{bits}": f"float{bits}" for prefix in ("f", "fp") for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "half": "float16",
    "single": "float32",
    "double": "float64",
}


def dtype_name(word: str, valid: tuple[str, ...] = FLOATS + CODES) -> str:
    aliases = {alias: name for alias, name in _ALIASES.items() if name in valid}
    return known_name("dtype", word, valid, aliases)


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == ml_dtypes.bfloat16


def rounded(values: ArrayLike, dtype: str) -> Array:
    """A C-ordered array of that dtype. Values past its range become infinite."""
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(numpy_dtype(dtype), order="C")


def widened(values: Array) -> Array:
    """Floats as float64, in which numpy's functions work for every dtype. Integers stay."""
    with np.errstate(all="ignore"):
        return values.astype(np.float64) if is_float(values.dtype) else values
