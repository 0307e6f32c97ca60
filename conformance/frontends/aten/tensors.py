"""Between PyTorch's tensors and numpy's arrays."""

from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch.utils import _pytree

from conformance.core.dtypes import numpy_dtype
from reference.numerics import Array

Tensor = Any
_ALIGNMENT = 16  # Bytes. Every allocator gives as much.


class NoRule(ValueError):
    """The formula takes a step whose error we cannot derive."""


class Undecided(ValueError):
    """On this input, the formula's shapes or branches depend on how it is rounded."""


def dtype_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def differ(array: Array, tensor: Tensor) -> bool:
    return array.shape != tuple(tensor.shape) or array.tobytes() != array_of(tensor).tobytes()


def array_of(tensor: Tensor) -> Array:
    plain = tensor.detach().cpu().resolve_neg()
    if plain.dtype == torch.bfloat16:
        return plain.view(torch.int16).numpy().view(numpy_dtype("bfloat16"))
    return plain.numpy()


def tensor_of(array: Array, device: Any = "cpu") -> Tensor:
    """A copy."""
    return sharing(np.array(array)).to(device)


def tensor_laid_as(array: Array, device: Any = "cpu") -> Tensor:
    """A copy that keeps the array's strides, its gaps and its misalignment."""
    steps = [stride // array.itemsize for stride in array.strides]
    if not array.size or array.dtype.kind == "c" or min(steps, default=0) < 0:
        return tensor_of(array, device)
    span = 1 + sum((size - 1) * step for size, step in zip(array.shape, steps, strict=True))
    offset = array.ctypes.data % _ALIGNMENT // array.itemsize
    memory = np.zeros(offset + span, array.dtype)
    bits = f"u{array.itemsize}"  # numpy cannot stride through bfloat16.
    memory.view(bits)[offset:] = as_strided(array.view(bits), [span], [array.itemsize])
    return sharing(memory).to(device).as_strided(array.shape, steps, offset).detach()


def sharing(array: Array) -> Tensor:
    """A tensor on the array's own memory, with its strides."""
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
