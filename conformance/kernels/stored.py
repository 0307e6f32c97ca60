"""Results in dtypes that the judge does not compute in: float8, packed float4 and complex numbers."""

from typing import Any

import numpy as np
import torch

from conformance.backends.user.results import leaves
from conformance.core.dtypes import FLOAT8
from conformance.core.outcome import Fault
from conformance.frontends.aten.tensors import PACKED, array_of, dtype_of

_STORED = {*FLOAT8, PACKED, "complex64", "complex128"}


def as_judged(result: Any, like: Any = None) -> Any:
    """With float8 in float32, packed pairs as bytes, and the parts of complex numbers on a last axis.
    It must have those dtypes where the formula's result, which it should be `like`, has them.
    """
    found, wanted = _stored_dtypes(result), _stored_dtypes(like)
    if like is not None and found != wanted and (wanted or _dtypes(like)):
        raise Fault("dtype", f"{', '.join(_dtypes(result))} instead of {', '.join(_dtypes(like))}")
    return _converted(result) if found else result


def _dtypes(result: Any) -> list[str]:
    """A dict's entries are matched by key, and all else by order."""
    in_order = sorted(leaves(result), key=lambda leaf: leaf[0])
    return [dtype_of(leaf.dtype) for _, leaf in in_order if hasattr(leaf, "dtype")]


def _stored_dtypes(result: Any) -> list[str]:
    return [name for name in _dtypes(result) if name in _STORED]


def _converted(result: Any) -> Any:
    if isinstance(result, tuple | list):
        return tuple(map(_converted, result))
    if hasattr(result, "items"):
        return {key: _converted(item) for key, item in result.items()}
    if not _stored_dtypes(result):
        return result
    array = array_of(result) if torch.is_tensor(result) else np.asarray(result)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    return array if array.dtype == np.uint8 else array.astype(np.float32)
