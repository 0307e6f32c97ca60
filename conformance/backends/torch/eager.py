"""PyTorch eager, and the passage of arrays to and from tensors."""

from collections.abc import Callable, Mapping
from typing import Any

import ml_dtypes
import numpy as np
import torch

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from conformance.backends.torch import devices, switches
from reference.numerics import Array
from reports.format.setup import Setup


def load(blueprint: Blueprint, model: None) -> Runner:
    return runner(blueprint.form(), blueprint.setup)


def runner(function: Callable[..., Any], setup: Setup) -> Runner:
    def on_cpu(arrays: Mapping[str, Array]) -> list[Array]:
        tensors = {name: to_tensor(array) for name, array in arrays.items()}
        return [to_array(tensor) for tensor in as_tuple(function(**tensors))]

    def elsewhere(arrays: Mapping[str, Array]) -> list[Array]:
        switches.allow_only(setup.precision)
        own = {name: to_tensor(array) for name, array in arrays.items()}
        with devices.declining_what_it_lacks(setup.device):
            copies = {name: devices.on_device(tensor, setup.device) for name, tensor in own.items()}
            outputs = [to_array(tensor.cpu()) for tensor in as_tuple(function(**copies))]
        for name, tensor in own.items():  # So that a write to an input shows.
            tensor.untyped_storage().copy_(copies[name].untyped_storage())
        return outputs

    return on_cpu if setup.is_cpu else elsewhere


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
