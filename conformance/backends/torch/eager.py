"""PyTorch eager, and the passage of arrays to and from tensors."""

from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np
import torch

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from reference.bounds import Array


def load(blueprint: Blueprint, model: None) -> Runner:
    form = blueprint.form()

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        tensors = {name: to_tensor(array) for name, array in arrays.items()}
        return [to_array(tensor) for tensor in as_tuple(form(**tensors))]

    return run


def as_tuple(outputs: Any) -> tuple[Any, ...]:
    return tuple(outputs) if isinstance(outputs, tuple | list) else (outputs,)


def to_tensor(array: Array) -> torch.Tensor:
    """Shares the array's memory, and so its layout."""
    if not array.size:
        # numpy gives an empty array strides of 0, which no tensor made by PyTorch has.
        return torch.empty(array.shape, dtype=getattr(torch, array.dtype.name))
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_array(tensor: torch.Tensor) -> Array:
    tensor = tensor.detach()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()
