"""Tensors between guard bands: a kernel's arguments, and those that it allocates."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from conformance.backends.user.bands import Bands, poison_bits
from conformance.core.dtypes import numpy_dtype
from conformance.frontends.aten.modes import AUTOGRAD
from conformance.frontends.aten.tensors import Tensor, dtype_of
from reference.numerics import Array

_ADDRESSED = ("cpu", "cuda", "xpu")  # Elsewhere, a storage cannot start inside another.
_UNFILLED = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)
_FILLED = (torch.zeros, torch.zeros_like, torch.Tensor.new_zeros, torch.full, torch.full_like)
_MOST_ALLOCATIONS = 16  # Of one call. A loop in Python may make thousands.
_REDISPATCH = getattr(torch.overrides, "redispatch_function", None)  # Older releases lack it.


@dataclass
class Guarded:
    """The tensor's storage starts where it would without the bands, so its offset is the usual one."""

    tensor: Tensor
    bands: Bands
    memory: Tensor  # All the bytes.
    number: int
    poison: int = field(default=0, init=False)

    @staticmethod
    def of(bands: Bands, dtype: Any, device: Any, number: int) -> "Guarded":
        bands = bands if device.type in _ADDRESSED else replace(bands, before=0)
        size = bands.dtype.itemsize
        memory = torch.empty((bands.end + bands.after) * size, dtype=torch.uint8, device=device)
        storage = memory.untyped_storage()
        own = storage[bands.before * size :] if bands.before else storage
        tensor = torch.empty(0, dtype=dtype, device=device)
        return Guarded(
            tensor.set_(own, bands.offset, bands.shape, bands.steps), bands, memory, number
        )

    def fill(self, values: Array | None, poison: str) -> None:
        """To PyTorch this is a write in place, so a cache that looks at versions stays honest."""
        self.poison = poison_bits(self.bands.dtype, poison, self.number)
        self.memory.copy_(torch.from_numpy(self.bands.memory(values, self.poison).view("u1")))
        torch.autograd.graph.increment_version(self.tensor)

    @property
    def is_in_place(self) -> bool:
        """Whether the tensor was neither resized nor given other memory."""
        tensor, bands = self.tensor, self.bands
        start = self.memory.data_ptr() + bands.start * bands.dtype.itemsize
        return (tensor.data_ptr(), tensor.shape, tensor.stride()) == (
            start,
            bands.shape,
            bands.steps,
        )

    def breach(self, name: str) -> str:
        if not self.is_in_place:
            return ""
        bits = self.memory.to("cpu", copy=True).numpy().view(f"u{self.bands.dtype.itemsize}")
        return self.bands.breach(bits, self.poison, name)


class GuardedAllocations(TorchFunctionMode):  # type: ignore[misc]
    """Inside it, `torch.empty` and its kin give a tensor with a band after it. An empty one is
    poisoned, or a caching allocator might hand it the right result of an earlier call.
    """

    def __init__(self, poison: str, first_number: int) -> None:
        super().__init__()
        self._poison, self._first_number = poison, first_number
        self.made: dict[str, Guarded] = {}

    def __torch_function__(
        self, function: Any, types: Any, given: Any = (), named: Any = None
    ) -> Any:
        named = named or {}
        if torch.compiler.is_compiling():
            return function(*given, **named)
        if _REDISPATCH and function in AUTOGRAD:  # Or a backward kernel would run outside the mode.
            with self:
                return _REDISPATCH(function, types, given, named)
        result = function(*given, **named)
        allocates = function in (*_UNFILLED, *_FILLED) and not named.keys() & {"out", "pin_memory"}
        if allocates and len(self.made) < _MOST_ALLOCATIONS and _is_ordinary(result):
            return self._guarded(result, function)
        return result

    def _guarded(self, plain: Tensor, function: Any) -> Tensor:
        bands = Bands.of(numpy_dtype(dtype_of(plain.dtype)), plain.shape, plain.stride())
        number = self._first_number + len(self.made)
        # With a band before it, it could not be resized.
        found = Guarded.of(replace(bands, before=0), plain.dtype, plain.device, number)
        found.fill(None, self._poison)
        name = f"the tensor {list(plain.shape)} of its allocation {len(self.made) + 1}"
        self.made[f"{name} ({function.__name__})"] = found
        return found.tensor.copy_(plain) if function in _FILLED else found.tensor


def _is_ordinary(tensor: Tensor) -> bool:
    """Dense, with memory of its own, and of a dtype that numpy holds."""
    if type(tensor) is not torch.Tensor or tensor.requires_grad or tensor.is_quantized:
        return False
    try:
        return bool(tensor.data_ptr()) and numpy_dtype(dtype_of(tensor.dtype)).itemsize <= 8
    except (RuntimeError, AttributeError):
        return False
