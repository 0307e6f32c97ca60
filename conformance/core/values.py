"""A model's values that are no tensors of ordinary numbers.

Each travels as an array all the same. Strings are an array of objects. A sequence (a list), a map (a dict)
and an absent optional (None) are the one element of an array without axes. 8-bit reals and 4-bit
numbers have the dtypes of ml_dtypes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from conformance.core.dtypes import is_float
from reference.numerics import Array


def as_array(value: Any) -> Array:
    if not (value is None or isinstance(value, list | dict)):
        array = np.asarray(value)
        return array.astype(object) if array.dtype.kind in "US" else array
    box = np.empty((), object)
    box[()] = value
    return box


def as_value(array: Array) -> Any:
    """What `as_array` was given."""
    is_box = array.dtype.hasobject and not array.ndim and not isinstance(array[()], str | bytes)
    return array[()] if is_box else array


def is_narrow(dtype: np.dtype[Any]) -> bool:
    """Whether it has 8 bits or fewer, and numpy itself lacks it."""
    return dtype.itemsize == 1 and dtype.type.__module__ == "ml_dtypes"


def is_ordinary(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iub" or (is_float(dtype) and not is_narrow(dtype))


def ordinary(array: Array) -> Array:
    """A narrow array's values, in a dtype of numpy's own."""
    if not is_narrow(array.dtype):
        return array
    return array.astype(np.float32 if "float" in array.dtype.name else np.int8)


def flattened(array: Array) -> Array:
    """Any value as one tensor that can be compared: the elements of its members, one after another."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    if as_value(array) is array:
        return ordinary(array)
    if _holds_tensors(array):
        return np.concatenate(as_value(array), axis=None)
    members = [flattened(each).ravel() for _, each in _members(as_value(array))]
    return np.concatenate(members) if members else np.empty(0, np.float32)


def outline(array: Array) -> str:
    """Its type and shape. Two values with one outline can be compared element by element."""
    if (value := as_value(array)) is array:
        return f"{'string' if array.dtype.hasobject else array.dtype}{list(array.shape)}"
    if value is None:
        return "none"
    members = (f"{key}{outline(each)}" for key, each in _members(value))
    return f"{'map' if isinstance(value, dict) else 'sequence'}({', '.join(members)})"


def is_same(first: Array, second: Array) -> bool:
    if _holds_tensors(first) and _holds_tensors(second):
        ours, theirs = ([(m.dtype, m.shape) for m in as_value(each)] for each in (first, second))
        if ours != theirs:
            return False
    elif outline(first) != outline(second):
        return False
    first, second = flattened(first), flattened(second)
    if first.dtype.hasobject:
        return first.tolist() == second.tolist()
    return first.tobytes() == second.tobytes()


def _holds_tensors(array: Array) -> bool:
    """Whether it is a sequence of tensors of ordinary numbers. Those may be many, and are taken at once."""
    if not (isinstance(members := as_value(array), list) and members):
        return False
    dtypes = {each.dtype if isinstance(each, np.ndarray) else np.dtype(object) for each in members}
    return all(map(is_ordinary, dtypes))


def _members(value: Any) -> Iterator[tuple[str, Array]]:
    """A map holds Python's numbers, which are float32 in ONNX."""
    if isinstance(value, dict):
        for key, each in sorted(value.items()):
            yield f"{key}: ", as_array(np.float32(each) if isinstance(each, float) else each)
    else:
        yield from (("", as_array(each)) for each in value or ())
