"""Calls a user's kernel, and watches what it does beside returning a result."""

import contextlib
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from conformance.backends import device_errors
from conformance.backends.user.bands import HARMLESS, POISONS, Bands
from conformance.backends.user.calling import located
from conformance.core.outcome import Fault, Outcome
from conformance.frontends.aten.tensors import (
    Tensor,
    array_of,
    differ,
    tensor_laid_as,
    tensors_in,
    unpacked,
)
from conformance.kernels.expectation import Expected
from conformance.kernels.formula import Formula
from conformance.kernels.guards import Guarded, GuardedAllocations
from conformance.kernels.last_input import LastInput
from reference.numerics import Array

OUT_OF_BOUNDS, OVERWRITTEN = "out of bounds", "overwritten"
ALLOCATED = "what it allocates"  # In place of an argument's name, which has no spaces.
_HELD_CALLS = 3  # A kernel may take turns between a few buffers.


@dataclass(frozen=True)
class Poisoning:
    """The poison lies around `only` that argument, or around all."""

    poison: str = POISONS[0]
    only: str | None = None

    def around(self, name: str) -> str:
        return self.poison if self.only in (None, name) else HARMLESS


@dataclass(frozen=True)
class Arguments:
    """The tensors of one input. They can serve again, for any input of their shapes and layouts."""

    tensors: dict[str, Tensor]
    guarded: dict[str, Guarded]

    @staticmethod
    def like(arrays: Mapping[str, Array], examples: Mapping[str, Tensor]) -> "Arguments":
        tensors, guarded = {}, {}
        with torch.inference_mode(False):
            for number, (name, first) in enumerate(examples.items()):
                if bands := Bands.around(arrays[name]):
                    guarded[name] = Guarded.of(bands, unpacked(first).dtype, first.device, number)
                    tensors[name] = guarded[name].tensor
                else:
                    tensors[name] = tensor_laid_as(arrays[name], first.device)
        return Arguments(tensors, guarded)

    @property
    def can_serve_again(self) -> bool:
        others = (each for name, each in self.tensors.items() if name not in self.guarded)
        in_place = all(each.is_in_place for each in self.guarded.values())
        return in_place and not any(each.numel() for each in others)

    def fill(self, arrays: Mapping[str, Array], poisoning: Poisoning) -> None:
        with torch.inference_mode(False):
            for name, each in self.guarded.items():
                each.fill(arrays[name], poisoning.around(name))

    def hold(self, result: Tensor) -> bool:
        """Whether it is a view of one of them."""
        storages = (each.untyped_storage() for each in self.tensors.values())
        return any(0 <= result.data_ptr() - s.data_ptr() < s.nbytes() for s in storages)


@dataclass
class Watcher:
    """The kernel may leave anything in `scratch`. Once the device `is_lost`, no more can run on it."""

    kernel: Callable[..., Any]
    formula: Formula
    scratch: Collection[str]
    last_input: LastInput = field(default_factory=LastInput)
    is_lost: bool = False
    _allocates: bool | None = None
    _held: deque[list[tuple[Tensor, Array]]] = field(
        default_factory=lambda: deque(maxlen=_HELD_CALLS)
    )

    def arguments(self, expected: Expected) -> Arguments:
        return Arguments.like(expected.truth.case.inputs, self.formula.tensors)

    def outcome(self, expected: Expected, arguments: Arguments, poisoning: Poisoning) -> Outcome:
        arrays = expected.truth.case.inputs
        arguments.fill(arrays, poisoning)
        allocations = GuardedAllocations(poisoning.around(ALLOCATED), len(arrays))
        # A mode changes PyTorch's paths, so it is kept only for a kernel that allocates by hand.
        is_probe = self._allocates is None
        mode = allocations if is_probe or self._allocates else None
        try:
            result = self.last_input.during(lambda: self._result(arguments, mode), arrays)
        except Exception as error:
            outcome = self._failed(error)
        else:
            outcome = self._inspected(expected, result, arguments, allocations)
        if is_probe:
            self._allocates = bool(allocations.made)
            if outcome.fault == "exception" and not (self._allocates or self.is_lost):
                return self.outcome(expected, self.arguments(expected), poisoning)
        return outcome

    def _result(self, arguments: Arguments, mode: GuardedAllocations | None) -> Any:
        with mode or contextlib.nullcontext():
            result = self.formula.apply(self.kernel, arguments.tensors)
        self._wait()
        return result

    def _wait(self) -> None:
        """A GPU reports an error only at some later call."""
        for device in {each.device for each in self.formula.tensors.values() if not each.is_cpu}:
            torch.accelerator.synchronize(device)

    def _failed(self, error: Exception) -> Outcome:
        message = located(error)
        try:
            self._wait()
        except RuntimeError:
            self.is_lost = True
        self.is_lost |= device_errors.is_lasting(message)
        if isinstance(error, Fault):
            return Outcome(fault=error.fault, message=str(error))
        is_declined = isinstance(error, NotImplementedError) and not self.is_lost
        return Outcome(fault="declined" if is_declined else "exception", message=message)

    def _inspected(
        self, expected: Expected, result: Any, arguments: Arguments, allocations: GuardedAllocations
    ) -> Outcome:
        for name, each in (arguments.guarded | allocations.made).items():
            if breach := each.breach(name):
                return Outcome(fault=OUT_OF_BOUNDS, message=breach)
        if overwritten := self._overwritten():
            return Outcome(fault=OVERWRITTEN, message=overwritten)
        arrays, written = expected.truth.case.inputs, expected.evaluation.written
        tensors, free = arguments.tensors, (*written, *self.scratch)
        changed = [k for k in arrays if k not in free and differ(arrays[k], tensors[k])]
        outcome = expected.outcome(result, [tensors[name] for name in written])
        if not outcome.fault and any(kind == "tensor" for _, kind in expected.places):
            own = (each for each in tensors_in(result) if not arguments.hold(each))
            self._held.append([(each.detach(), array_of(each).copy()) for each in own])
        outputs = tuple(map(np.array, outcome.outputs))  # They may share the kernel's memory.
        return replace(outcome, outputs=outputs, changed=tuple(changed))

    def _overwritten(self) -> str:
        for tensor, values in (pair for call in self._held for pair in call):
            if differ(values, tensor):
                self._held.clear()
                return (
                    f"a later call overwrote the result {list(values.shape)} of an earlier one; "
                    "does it return a buffer that it uses again?"
                )
        return ""


def have_same_bits(first: Outcome, second: Outcome) -> bool:
    def contents(outcome: Outcome) -> tuple[object, ...]:
        outputs = [(each.dtype, each.shape, each.tobytes()) for each in outcome.outputs]
        return outcome.fault, outcome.changed, outputs

    return contents(first) == contents(second)
