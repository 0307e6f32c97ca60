"""Between PyTorch's tensors and numpy's arrays."""

from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch.utils import _pytree

from conformance.core.dtypes import FLOAT8, numpy_dtype
from reference.numerics import Array

Tensor = Any
_ALIGNMENT = 16  # Bytes. Every allocator gives as much.
PACKED = "float4_e2m1fn_x2"  # PyTorch only stores these pairs, so they count as the bytes they are.
_NOT_IN_NUMPY = ("bfloat16", *FLOAT8)
WHOLE_OF_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class NoRule(ValueError):
    """The formula takes a step whose error we cannot derive."""


class Undecided(ValueError):
    """On this input, the formula's shapes or branches depend on how it is rounded."""


def dtype_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def is_real(dtype: Any) -> bool:
    return bool(dtype.is_floating_point) and dtype_of(dtype) != PACKED


def is_float8(dtype: Any) -> bool:
    return dtype_of(dtype) in FLOAT8


def span_of(dtype: Any) -> tuple[int, int]:
    """The least and the most of a dtype of whole numbers."""
    if dtype == torch.bool:
        return 0, 1
    ends = torch.iinfo(torch.uint8 if dtype_of(dtype) == PACKED else dtype)
    return ends.min, ends.max


def unpacked(tensor: Tensor) -> Tensor:
    """On the same memory, in a dtype that has arithmetic."""
    return tensor.view(torch.uint8) if dtype_of(tensor.dtype) == PACKED else tensor


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def differ(array: Array, tensor: Tensor) -> bool:
    return array.shape != tuple(tensor.shape) or array.tobytes() != array_of(tensor).tobytes()


def array_of(tensor: Tensor) -> Array:
    plain = unpacked(tensor.detach().cpu().resolve_conj().resolve_neg())
    if (name := dtype_of(plain.dtype)) in _NOT_IN_NUMPY:
        return plain.view(WHOLE_OF_SIZE[plain.element_size()]).numpy().view(numpy_dtype(name))
    return plain.numpy()


def tensor_of(array: Array, device: Any = "cpu") -> Tensor:
    """A copy."""
    return sharing(np.array(array)).to(device)


def tensor_laid_as(array: Array, device: Any = "cpu") -> Tensor:
    """A copy that keeps the array's strides, its gaps and its misalignment."""
    steps = [stride // array.itemsize for stride in array.strides]
    if not array.size or min(steps, default=0) < 0:
        return tensor_of(array, device)
    span = 1 + sum((size - 1) * step for size, step in zip(array.shape, steps, strict=True))
    offset = array.ctypes.data % _ALIGNMENT // array.itemsize
    memory = np.zeros(offset + span, array.dtype)
    # numpy cannot stride through the dtypes that it lacks.
    bits = f"u{array.itemsize}" if array.dtype.name in _NOT_IN_NUMPY else array.dtype
    memory.view(bits)[offset:] = as_strided(array.view(bits), [span], [array.itemsize])
    return sharing(memory).to(device).as_strided(array.shape, steps, offset).detach()


def sharing(array: Array) -> Tensor:
    """A tensor on the array's own memory, with its strides."""
    if (name := array.dtype.name) in _NOT_IN_NUMPY:
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, name))
    return torch.from_numpy(array)
