"""Calls into a user's code: what it may return, and what it may raise."""

import contextlib
import inspect
import numbers
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from conformance.backends.stages import describe
from conformance.backends.user.results import matched, places_in, tensors_among
from conformance.core.dtypes import is_float
from conformance.core.op import Place
from conformance.core.outcome import Declined, Fault
from conformance.files.arrays import from_tensor
from reference.numerics import Array

_MOST_ELEMENTS = 1 << 26


@contextlib.contextmanager
def calling() -> Iterator[None]:
    try:
        yield
    except Fault:
        raise
    except NotImplementedError as error:
        raise Declined(" ".join(str(error).split())[:300] or "declined by the module") from None
    except Exception as error:
        raise Fault("exception", located(error)) from None


def outputs_of(result: Any) -> list[Array]:
    """One array, or a tuple or list of them. A list of Python numbers is one array."""
    if isinstance(result, list) and all(type(item) in (int, float) for item in result):
        result = np.array(result, None if result else np.int64)
    return [_array(item) for item in (result if isinstance(result, tuple | list) else [result])]


def outputs_like(result: Any, places: Sequence[Place]) -> list[Array]:
    """The arrays of a result that should be built as a formula's is."""
    if (found := matched(result, places)) is None:
        raise Fault("shape", f"{_outline(places_in(result))} instead of {_outline(places)}")
    return [array for leaf in tensors_among(found, places) for array in outputs_of(leaf)]


def _outline(places: Sequence[Place]) -> str:
    words = [": ".join([*keys, kind if kind == "None" else "output"]) for keys, kind in places]
    return f"({', '.join(words)})"


def located(error: BaseException) -> str:
    """The error, and the last line outside any installed library that it passed through."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"SyntaxError: {error.msg} ({Path(error.filename).name}, line {error.lineno})"
    folder = str(Path(__file__).parents[2])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", folder, str(Path(inspect.__file__).parent)))
    ]
    last = ([frame for frame in frames if "-packages" not in frame.filename] or frames)[-1:]
    return describe(error) + "".join(f" ({Path(f.filename).name}, line {f.lineno})" for f in last)


def _array(value: Any) -> Array:
    if not isinstance(value, numbers.Number | list) and not hasattr(value, "__array__"):
        raise Fault("dtype", f"{type(value).__name__} instead of an array")
    try:
        array = from_tensor(value)
    except Exception as error:  # A meta tensor's NotImplementedError declines nothing.
        raise Fault("dtype", f"a result that cannot be read: {describe(error)}") from None
    if not (is_float(array.dtype) or array.dtype.kind in "iubc"):
        raise Fault("dtype", f"an array of {array.dtype} instead of numbers")
    if array.size > _MOST_ELEMENTS:  # Not worth sending to the judge.
        raise Fault("shape", f"shape {array.shape}, far larger than any right answer")
    return array
