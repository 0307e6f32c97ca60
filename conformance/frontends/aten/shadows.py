"""The tracked array behind each tensor. It is kept by storage, so views and writes in place need no rule."""

import math
import weakref
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from conformance.frontends.aten.tensors import (
    NoRule,
    Tensor,
    array_of,
    dtype_of,
    is_float8,
    is_real,
    unpacked,
)
from reference.numerics import FORMATS, Array, Bounded, Precision
from reference.numerics.choices import Choices
from reference.numerics.tracked import NONE, Tracked, unrounded


@dataclass(frozen=True)
class Step:
    """One call of a rule, which can be made `on` any shadows. Some of its results, by their
    places, hold whole numbers or the codes of a float8.
    """

    name: str
    arguments: Mapping[str, Any]
    on: Callable[["Shadows"], Sequence[Tracked]]
    whole_results: Collection[int] = ()
    dtypes: Sequence[Any] = ()


@dataclass(frozen=True)
class Shadows:
    """A tensor with no shadow holds its true values itself. One with a shadow may hold anything."""

    like: Precision  # It says what is declared, and in which type the reference works.
    flat: MutableMapping[Any, Tracked] = field(default_factory=weakref.WeakKeyDictionary)

    def precision(self, dtype: Any) -> Precision:
        """Whole numbers are held as if in float64, and the values of a float8 as if in float32."""
        if dtype not in self._precisions:
            self._precisions[dtype] = self._precision(dtype)
        return self._precisions[dtype]

    @cached_property
    def _precisions(self) -> dict[Any, Precision]:
        return {}

    def _precision(self, dtype: Any) -> Precision:
        name = "float32" if is_float8(dtype) else dtype_of(dtype)
        if dtype.is_complex or (is_real(dtype) and name not in FORMATS):
            raise NoRule(f"the formula takes a step in {name} that has no rule")
        p = Precision.of(name if name in FORMATS else "float64", self.like.declared)
        return replace(p, work=self.like.work, values_only=self.like.values_only)

    def constant(self, p: Precision, number: float) -> Tracked:
        return Tracked.constant(p, number)

    def derived(self, step: Step) -> Sequence[Tracked]:
        """Its results, to be written. Here, its rule carries the operands' errors on."""
        return step.on(self)

    def measured(self, tensor: Tensor) -> Tracked:
        """With all of its errors."""
        return self.read(tensor)

    def for_a_decision(self, tensor: Tensor) -> Tracked:
        """With the errors that it may really have."""
        return self.measured(tensor)

    def qualified(self, answer: Bounded, tensor: Tensor) -> Bounded:
        """With what else is known of the tensor's errors."""
        return answer

    def choices(self, tensor: Tensor) -> Choices | None:
        """Of its elements that are near a tie, if they are kept."""
        return None

    def note_whole_op(self, name: str, operands: Sequence[Tensor], result: Tensor) -> None:
        """Its result has been written, and has met no rule."""

    def has(self, tensor: Tensor) -> bool:
        return tensor.untyped_storage() in self.flat

    def read(self, tensor: Tensor) -> Tracked:
        if not self.has(tensor):
            return self._own_values(tensor)
        flat = self.flat[tensor.untyped_storage()]
        if _is_whole(tensor):
            return flat.reshape(*tensor.shape)
        found = flat.moved(lambda array: _view(array, tensor))
        return -found if tensor.is_neg() else found  # The imaginary part of a conjugate.

    def write(self, tensor: Tensor, found: Tracked) -> None:
        p, storage = self.precision(tensor.dtype), tensor.untyped_storage()
        if found.shape != tuple(tensor.shape) and found.value.size == tensor.numel():
            found = found.reshape(*tensor.shape)
        elif found.shape != tuple(tensor.shape):
            found = found.moved(lambda array: np.broadcast_to(array, tensor.shape))
        if not is_real(tensor.dtype):
            found = whole_numbers(found)
            unpacked(tensor).copy_(torch.from_numpy(np.array(found.value, np.int64)))
            if found.is_exact and not self.has(tensor):
                return
        if _is_whole(tensor):
            self.flat[storage] = replace(found, p=p).reshape(tensor.numel())
        else:
            self.flat[storage] = _overwritten(self.read(_everything(tensor)), tensor, found)

    def _own_values(self, tensor: Tensor) -> Tracked:
        p = self.precision(tensor.dtype)
        plain = (
            tensor.float() if tensor.dtype == torch.bfloat16 or is_float8(tensor.dtype) else tensor
        )
        array = array_of(plain)
        found = Tracked.exact(p, array)
        if is_real(tensor.dtype) and p.flush:
            sizes = np.abs(array)
            if (subnormal := (sizes < p.flush) & (sizes > 0)).any():  # It may be read as 0.
                return found.within(np.where(subnormal, found.size, 0), 1)
        return found


def _is_whole(tensor: Tensor) -> bool:
    size = tensor.untyped_storage().nbytes()
    return bool(tensor.is_contiguous() and tensor.numel() * tensor.element_size() == size)


def _everything(tensor: Tensor) -> Tensor:
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.element_size()], [1], 0)


def _view(flat: Array, tensor: Tensor) -> Array:
    if not math.prod(tensor.shape):
        return np.zeros(tensor.shape, flat.dtype)
    strides = [step * flat.strides[0] for step in tensor.stride()]
    return np.lib.stride_tricks.as_strided(flat[tensor.storage_offset() :], tensor.shape, strides)


def seen_by(tensor: Tensor, flat: Array) -> Array:
    """Its part of an array that has an element for each of its storage's."""
    return flat.reshape(tensor.shape) if _is_whole(tensor) else _view(flat, tensor)


def laid_in(tensor: Tensor, flat: Array | None, part: Array | None, fill: Any) -> Array:
    """A copy of such an array with this in the tensor's part. `fill` stands for what is not given."""
    found = np.full(_everything(tensor).shape, fill) if flat is None else flat.copy()
    if part is not None and part.size == tensor.numel():
        part = part.reshape(tensor.shape)
    seen_by(tensor, found)[...] = fill if part is None else part
    return found


def _overwritten(old: Tracked, tensor: Tensor, new: Tracked) -> Tracked:
    """Copies, since other shadows may share these arrays."""

    def written(before: Array, after: Array) -> Array:
        flat = np.array(np.broadcast_to(before, old.shape), old.p.work)
        _view(flat, tensor)[...] = after
        return flat

    value = written(old.value, new.value)
    if old.is_exact and new.is_exact:
        return Tracked(value, old.p)
    return unrounded(
        value, written(old.radius, new.radius), written(old.likely, new.likely), (old, new)
    )


def whole_numbers(found: Tracked) -> Tracked:
    """Arithmetic on them is exact, so only what was open before is left."""
    radius = np.floor(found.radius)
    if not radius.any():
        return Tracked(found.value, found.p, NONE, NONE)
    return replace(
        found, radius=radius, likely=np.where(found.likely > 0.25, radius, 0), addends=None
    )
