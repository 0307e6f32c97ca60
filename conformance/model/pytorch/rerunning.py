"""Runs the model again with other random draws, and with its ties broken in other ways."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from conformance.model.exports.records import Model
from conformance.model.exports.spread import Reruns, Spread
from conformance.model.pytorch import readers, whole
from conformance.model.pytorch.loading import fresh, mapped, tensors_in
from reference.numerics import Array

_DRAWS = 16
_PAIRS = 8
_ORDERINGS = {
    *("argmax", "argmin", "max", "min", "cummax", "cummin", "topk", "sort", "argsort"),
    *("kthvalue", "median", "nanmedian", "nms"),
    *(f"{kind}max_pool{rank}d_with_indices" for kind in ("", "adaptive_") for rank in "123"),
}
_STEPS = {
    *("gt", "ge", "lt", "le", "greater", "greater_equal", "less", "less_equal", "sign"),
    *("round", "floor", "ceil", "trunc", "floordiv", "floor_divide", "remainder", "mod", "fmod"),
    *("bucketize", "searchsorted", "long", "int"),
}


def reruns(model: Model, scale: float, labels: Collection[str]) -> Reruns:
    inputs, eager = whole.scaled(model, scale, labels), whole.eager(model, scale, labels)
    assert eager
    flat = fresh(model)  # One copy, so that a generator that it holds moves on.
    with Watcher() as seen:
        first = whole.run(flat, inputs)
    draws = (whole.run(flat, inputs) for _ in range(_DRAWS))
    rounded = [eager.outputs, eager.nudged, eager.exact or {}]
    ties = _spreads(rounded, _jittered(model, inputs) if seen.chose else ())
    return Reruns(_spreads([first], draws) if seen.drew else {}, ties)


def _jittered(model: Model, inputs: whole.Tensors) -> Iterator[dict[str, Array]]:
    for pattern in range(_PAIRS):
        for sign in (1, -1):  # So a tie of two goes both ways.
            flat = fresh(model)
            with contextlib.suppress(Exception):  # A run that fails is no evidence.
                with Jitter(pattern, sign):
                    outputs = whole.run(flat, inputs)
                yield outputs


def _spreads(*groups: Iterable[Mapping[str, Array]]) -> dict[str, Spread]:
    found: dict[str, Spread] = {}
    for run in (run for group in groups for run in group):
        for name, array in run.items():
            if name in found:
                found[name].add(array)
            else:
                found[name] = Spread.of(array)
    return found


def _choice(function: Any, args: Any, kwargs: Mapping[str, Any]) -> str:
    """The function's name, if the call makes a discrete choice from real numbers."""
    name = getattr(function, "__name__", "").partition(".")[0].removeprefix("__").removesuffix("__")
    given = [*args, *kwargs.values()]
    if name == "to" and any(each is torch.int32 or each is torch.int64 for each in given):
        name = "long"
    has_reals = any(tensor.is_floating_point() for tensor in tensors_in(given).values())
    return name if has_reals and name in _ORDERINGS | _STEPS and kwargs.get("out") is None else ""


class Watcher(TorchFunctionMode):  # type: ignore[misc]
    drew = chose = False

    def __enter__(self) -> Any:
        self._state = torch.get_rng_state()
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self.drew |= not self._state.equal(torch.get_rng_state())

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = readers.whole_keywords(function, kwargs)
        self.drew |= kwargs.get("generator") is not None
        self.chose |= bool(_choice(function, args, kwargs))
        return function(*args, **kwargs)


class Jitter(TorchFunctionMode):  # type: ignore[misc]
    """Moves what reaches each discrete choice by a few roundings, in float64, where all differ."""

    def __init__(self, pattern: int, sign: int) -> None:
        super().__init__()
        self._pattern, self._sign = pattern, sign
        self._generator = torch.Generator().manual_seed(pattern)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = readers.whole_keywords(function, kwargs)
        if not (name := _choice(function, args, kwargs)):
            return function(*args, **kwargs)
        dtype = next(t.dtype for t in tensors_in([args, kwargs]).values() if t.is_floating_point())
        args, kwargs = mapped((args, kwargs), lambda t: self._moved(t, name in _ORDERINGS))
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
