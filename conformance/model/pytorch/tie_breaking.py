"""Runs the model again with its ties broken in other ways."""

import contextlib
import itertools
from collections.abc import Collection, Iterator
from typing import Any

import torch

from conformance.frontends.aten.modes import Interceptor
from conformance.model.pytorch import whole
from conformance.model.pytorch.loading import fresh, mapped, tensors_in
from conformance.model.pytorch.watching import ORDERINGS, ChanceWatcher, choice_of
from conformance.model.recording.records import TorchModel
from conformance.model.recording.ties import TieRange
from reference.numerics import Array

_PAIRS = 8


def tie_ranges(model: TorchModel, scale: float, labels: Collection[str]) -> dict[str, TieRange]:
    inputs, eager = whole.scaled(model, scale, labels), whole.eager(model, scale, labels)
    assert eager
    flat = fresh(model)
    with ChanceWatcher() as watcher:
        whole.run(flat, inputs)
    rounded = [eager.outputs, eager.nudged, eager.exact or {}]
    found: dict[str, TieRange] = {}
    for run in itertools.chain(rounded, _jittered(model, inputs) if watcher.chose else ()):
        for name, array in run.items():
            if name in found:
                found[name].add(array)
            else:
                found[name] = TieRange.of(array)
    return found


def _jittered(model: TorchModel, inputs: whole.Tensors) -> Iterator[dict[str, Array]]:
    for pattern in range(_PAIRS):
        for sign in (1, -1):  # So a tie of two goes both ways.
            flat = fresh(model)
            with contextlib.suppress(Exception):  # A run that fails is no evidence.
                with Jitter(pattern, sign):
                    outputs = whole.run(flat, inputs)
                yield outputs


class Jitter(Interceptor):
    """Moves what reaches each discrete choice by a few roundings, in float64, where all differ."""

    def __init__(self, pattern: int, sign: int) -> None:
        super().__init__()
        self._pattern, self._sign = pattern, sign
        self._generator = torch.Generator().manual_seed(pattern)

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not (name := choice_of(function, args, kwargs)):
            return function(*args, **kwargs)
        dtype = next(t.dtype for t in tensors_in([args, kwargs]).values() if t.is_floating_point())
        args, kwargs = mapped((args, kwargs), lambda t: self._moved(t, name in ORDERINGS))
        result = function(*args, **kwargs)
        return mapped(result, lambda t: t.to(dtype) if t.is_floating_point() else t)

    def _moved(self, tensor: torch.Tensor, is_ordered: bool) -> torch.Tensor:
        if not tensor.is_floating_point():
            return tensor
        wide, info = tensor.double(), torch.finfo(tensor.dtype)
        sizes = wide.abs().nan_to_num(0, 0)
        # A small value is often a difference of typical ones, and has their error.
        typical = sizes.median() if sizes.numel() else 0
        roundings = 16 if info.bits > 16 else 1  # 16-bit sums are accumulated in float32.
        step = roundings * info.eps * (sizes + typical) + info.tiny
        moved = wide + self._sign * self._noise(wide) * step
        # A whole number at a threshold, such as a mask's 0, is exact and no tie.
        return moved if is_ordered else torch.where(wide == wide.round(), wide, moved)

    def _noise(self, like: torch.Tensor) -> torch.Tensor:
        if self._pattern == 0:  # The first of a tie wins, or the last, as in most runtimes.
            return torch.linspace(0.5, 1, like.numel(), dtype=like.dtype).reshape(like.shape)
        return 2 * torch.rand(like.shape, generator=self._generator, dtype=like.dtype) - 1
