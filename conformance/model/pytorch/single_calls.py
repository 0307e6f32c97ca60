"""Exports single calls of any function, on the values that reach them."""

import contextlib
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from conformance.files.arrays import from_tensor
from conformance.model.pytorch.loading import fresh, mapped, tensors_in
from conformance.model.pytorch.tie_breaking import Jitter
from conformance.model.pytorch.watching import CallKey, ChanceWatcher, EachCall, name_of, result_of
from conformance.model.recording.records import CallExport, TorchModel
from conformance.model.recording.steps import Step


class _CallAsModel(torch.nn.Module):  # type: ignore[misc]
    """One call as a model of its tensors. It works on copies, since it may write to them."""

    def __init__(self, function: Any, args: Any, kwargs: Mapping[str, Any]) -> None:
        super().__init__()
        self.function = function
        self.given = mapped((args, dict(kwargs)), lambda tensor: tensor.detach().clone())

    def example(self) -> tuple[torch.Tensor, ...]:
        return tuple(tensors_in(self.given).values())

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        left = iter(tensors)
        args, kwargs = mapped(self.given, lambda _: next(left).clone())
        result = self.function(*args, **kwargs)
        return tuple(tensors_in(result_of(self.function, args, result)).values())


def exported(
    model: TorchModel, steps: Sequence[Step], exporter: str, opset: int | None
) -> dict[Step, CallExport]:
    """A call is missing if it cannot be exported by itself."""
    wanted, calls = {(s.place, s.name, s.earlier): s for s in steps}, dict[Step, _CallAsModel]()

    def kept(key: CallKey, function: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        if key in wanted:
            calls[wanted[key]] = _CallAsModel(function, args, kwargs).eval()
        return function(*args, **kwargs)

    flat, found = fresh(model), {}
    inputs = flat.inputs()
    with torch.no_grad():
        with EachCall(flat, kept):
            flat.result(*inputs)
        for step, call in calls.items():
            with contextlib.suppress(Exception):  # An exporter may raise anything.
                if export := _exported(call, exporter, opset):
                    found[step] = export
    return found


def _exported(call: _CallAsModel, exporter: str, opset: int | None) -> CallExport | None:
    """None if its result is left to chance."""
    with ChanceWatcher() as watcher:
        runs = [call(*call.example())]
    if watcher.drew or "empty" in name_of(call.function):
        return None
    for sign in (1, -1) if watcher.chose else ():  # So a tie goes both ways.
        with Jitter(0, sign):
            runs.append(call(*call.example()))
    exact = call(*(t.double() if t.is_floating_point() else t for t in call.example()))
    reals = [t.dtype for t in (*call.example(), *runs[0]) if t.is_floating_point()]
    inputs = {f"input_{at}": from_tensor(t) for at, t in enumerate(call.example())}
    proto = importlib.import_module(exporter).onnx_model(
        call, call.example(), input_names=list(inputs), opset_version=opset
    )
    return CallExport(
        proto.SerializeToString(),
        inputs,
        [*map(from_tensor, exact)],
        [[*map(from_tensor, run)] for run in runs],
        max(torch.finfo(dtype).eps for dtype in (*reals, torch.float32)) / 2,
    )
