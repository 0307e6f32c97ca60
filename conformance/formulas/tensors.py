"""Between PyTorch's tensors and numpy's arrays."""

from typing import Any

import numpy as np
import torch

from conformance.core.dtypes import numpy_dtype
from reference.bounds import Array

Tensor = Any


class NoRule(ValueError):
    """The formula takes a step whose error we cannot derive."""


class Undecided(ValueError):
    """On this input, the formula's shapes or branches depend on how it is rounded."""


def dtype_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def array_of(tensor: Tensor) -> Array:
    plain = tensor.detach().cpu().resolve_neg()
    if plain.dtype == torch.bfloat16:
        return plain.view(torch.int16).numpy().view(numpy_dtype("bfloat16"))
    return plain.numpy()


def tensor_of(array: Array, device: Any = "cpu") -> Tensor:
    """A copy."""
    return sharing(np.array(array)).to(device)


def sharing(array: Array) -> Tensor:
    """A tensor on the array's own memory, with its strides."""
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
