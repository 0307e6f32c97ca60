"""Dtype names, and rounding to them."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conformance.core.errors import UsageError, known_name
from reference.numerics import FORMATS, Array, Precision
from reference.numerics.precision import DECLARATIONS

FLOATS = ("float32", "float64", "float16", "bfloat16")
FLOAT8 = tuple(f"float8_{each}" for each in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"))
CODES = ("uint8", "int8")
INDICES = ("int64", "int32")
INTEGERS = (*INDICES, "int16", "int8", "uint64", "uint32", "uint16", "uint8")
BOOLEAN = ("bool",)

_ALIASES = {
    **{f"{prefix}{bits}": f"float{bits}" for prefix in ("f", "fp") for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "half": "float16",
    "single": "float32",
    "double": "float64",
}


def dtype_name(word: str, valid: tuple[str, ...] = FLOATS + INTEGERS + BOOLEAN) -> str:
    aliases = {alias: name for alias, name in _ALIASES.items() if name in valid}
    return known_name("dtype", word, valid, aliases)


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name in np.sctypeDict:
        return np.dtype(name)
    import ml_dtypes  # It takes over a second, which most commands and workers can save.

    return np.dtype(getattr(ml_dtypes, name))


def dtype_under(p: Precision) -> np.dtype[Any]:
    return numpy_dtype(next(name for name, form in FORMATS.items() if form == p.storage))


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.type.__name__ == "bfloat16"


def is_float8(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__name__ in FLOAT8


@np.errstate(all="ignore")
def rounded(values: ArrayLike, dtype: str) -> Array:
    """A C-ordered array of that dtype. Values past its range become infinite."""
    return np.asarray(values).astype(numpy_dtype(dtype), order="C")


@np.errstate(all="ignore")
def widened(values: Array) -> Array:
    """Floats as float64, in which numpy's functions work for every dtype. Integers stay."""
    is_real = is_float(values.dtype) or is_float8(values.dtype)
    return values.astype(np.float64) if is_real else values


def declarations(text: str) -> str:
    """What is declared of a kernel's precision, parted by commas, in one spelling and order."""
    named = {known_name("precision", word, DECLARATIONS) for word in text.split(",")}
    if "float32-steps" in named and (narrow := named & {"split-k", "float16-accumulation"}):
        raise UsageError(
            f"the precision {min(narrow)} adds in 16 bits, which float32-steps rules out"
        )
    return ",".join(each for each in DECLARATIONS if each in named)
