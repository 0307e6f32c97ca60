"""Arrays in JSON and TOML: nested lists as people type them, or a table that keeps every bit."""

import base64
import math
import zlib
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from conformance.core.dtypes import dtype_name, is_float, is_float8, numpy_dtype, rounded, widened
from conformance.core.errors import UsageError
from conformance.files.reading import converted, lowered
from reference.numerics import Array

MOST_ELEMENTS = 1 << 26
MOST_AXES = 16
_MOST_LISTED = 1024
_SPECIAL = {"nan", "inf", "infinity"}


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`values` is nested lists, or one number for all. `zlib` is base64 of little-endian bytes."""

    values: Any = None
    zlib: str | None = None
    shape: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=MOST_AXES)] | None = (
        None
    )
    dtype: str | None = None
    layout: str | None = None
    axes: tuple[str | int, ...] | None = None


def listed_size(shape: Sequence[int]) -> int:
    """The elements, or the empty rows that nested lists would have to spell out."""
    return math.prod(size or 1 for size in shape)


def listed(array: Array) -> Any:
    """Nested lists for strict JSON. A narrow float takes the digits that name it exactly."""
    array = np.asarray(array)
    if not (is_float(array.dtype) or is_float8(array.dtype) or array.dtype.kind in "iub"):
        return array.astype(str).tolist()
    return _strict(widened(array))


def shortest(array: Array) -> Any:
    """Like `listed`, with the fewest digits that round back to the same value in the dtype."""
    if not is_float(array.dtype) or array.dtype == np.float64 or is_float8(array.dtype):
        return listed(array)
    wide = widened(array)
    if array.dtype.kind == "f":  # numpy prints its own types that way.
        short = array.astype(str).astype(np.float64)
        return _strict(np.where(rounded(short, array.dtype.name) == array, short, wide))
    best = wide
    for digits in range(4, 0, -1):
        short = np.array([float(f"{x:.{digits}g}") for x in wide.ravel().tolist()]).reshape(
            wide.shape
        )
        best = np.where(widened(rounded(short, array.dtype.name)) == wide, short, best)
    return _strict(best)


def written(array: Array) -> dict[str, Any]:
    if array.dtype.kind == "c" or is_float8(array.dtype):  # A formula's input, for a message.
        return previewed(array)
    if listed_size(array.shape) <= _MOST_LISTED:
        values = shortest(array)
        again = _typed(values, array.dtype.name)
        if again.tobytes() == array.tobytes():
            return {"values": values} | (
                {} if again.shape == array.shape else {"shape": [*array.shape]}
            )
    packed = base64.b64encode(zlib.compress(array.tobytes())).decode()
    return {"shape": [*array.shape], "zlib": packed}


def previewed(array: Array) -> dict[str, Any]:
    """Like `written`, but for reading only: a large array is cut to its `beginning`."""
    whole = array.size and listed_size(array.shape) <= _MOST_LISTED
    return {"values": shortest(beginning(array))} | ({} if whole else {"shape": [*array.shape]})


def beginning(array: Array) -> Array:
    """A leading block whose nested lists start as the whole array's do, for more than a line."""
    cuts, room = [], _MOST_LISTED
    for size in reversed(np.shape(array)):
        cuts.append(slice(room))
        room = math.ceil(room / (size or 1))
    return np.asarray(array)[(*reversed(cuts), ...)]


def from_tensor(value: Any) -> Array:
    """An array from whatever numpy can read, and from a PyTorch tensor, without importing PyTorch."""
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu().resolve_neg()
    if str(tensor.dtype) == "torch.bfloat16":
        return rounded(tensor.float().numpy(), "bfloat16")
    return tensor.numpy()


def table_of(given: Any) -> Table:
    return converted(lowered(given), Table) if isinstance(given, dict) else Table(values=given)


def read(table: Table, dtypes: Sequence[str]) -> Array:
    """In the first of `dtypes`, unless the table names another."""
    dtype = dtypes[0] if table.dtype is None else dtype_name(table.dtype, tuple(dtypes))
    if listed_size(table.shape or ()) > MOST_ELEMENTS:
        raise UsageError(f"more than the limit of {MOST_ELEMENTS:,} elements")
    shape = table.shape
    if (table.values is None) == (table.zlib is None):
        raise UsageError("give either values or zlib")
    if table.zlib is not None:
        return _unpacked(table.zlib, shape or (), dtype)
    array = _typed(table.values, dtype)
    if shape is None:
        return array
    if array.ndim and array.size != math.prod(shape):
        raise UsageError(f"{array.size} values do not fill shape {list(shape)}")
    return array.reshape(shape) if array.ndim else np.full(shape, array)


def number_from(value: Any) -> Any:
    """A number for "nan", "inf" and "-inf" in any of their usual spellings."""
    special = (
        isinstance(value, str)
        and value.strip().lower().removeprefix("-").removeprefix("+") in _SPECIAL
    )
    return float(value.replace("-+", "-")) if special else value


def _strict(array: Array) -> Any:
    if (odd := ~np.isfinite(array)).any():
        array = np.array(array, object)
        array[odd] = [str(value) for value in array[odd]]
    return array.tolist()


def _typed(values: Any, dtype: str) -> Array:
    shape, level = [], [values]
    while level and isinstance(level[0], list):
        shape.append(len(level[0]))
        if len(shape) > MOST_AXES:
            raise UsageError(f"nested deeper than the limit of {MOST_AXES} axes")
        if any(not isinstance(row, list) or len(row) != shape[-1] for row in level):
            raise UsageError("its rows differ in length")
        level = [item for row in level for item in row]
    if set(map(type, level)) <= {int, float}:
        return _in_range(level, dtype).reshape(shape)
    numbers = [number_from(item) for item in level]
    for item in numbers:
        if type(item) not in (int, float) and not (type(item) is bool and dtype == "bool"):
            raise UsageError(f"{str(item)[:40]!r} is not a number")
    return _in_range(numbers, dtype).reshape(shape)


def _in_range(numbers: list[Any], dtype: str) -> Array:
    if is_float(numpy_dtype(dtype)):
        try:
            wide = np.array(numbers, np.float64)
        except OverflowError:
            raise UsageError(f"a value is too large for {dtype}") from None
        array = rounded(wide, dtype)
        for value in wide[np.isfinite(wide) & np.isinf(widened(array))][:1]:
            raise UsageError(f'{value:g} is too large for {dtype}; write "inf" if that is meant')
        return array
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for item in numbers:
        if not (least <= item <= most and item == int(item)):
            raise UsageError(f"{str(item)[:40]} is not a whole number in the range of {dtype}")
    return np.array(numbers, dtype)


def _unpacked(packed: str, shape: tuple[int, ...], dtype: str) -> Array:
    size = math.prod(shape) * numpy_dtype(dtype).itemsize
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(packed), size + 1)
    except (zlib.error, ValueError):
        raise UsageError("zlib is not base64 of zlib data") from None
    if len(content) != size:
        raise UsageError(f"zlib does not hold shape {list(shape)} of {dtype}")
    return np.frombuffer(content, numpy_dtype(dtype)).reshape(shape).copy()
