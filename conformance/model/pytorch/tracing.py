"""Runs the model on its example, and records each call of a catalogue op with the values it gets."""

import sys
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from conformance.backends.stages import StageError
from conformance.files.arrays import from_tensor
from conformance.frontends.aten import readers
from conformance.frontends.aten.modes import Interceptor
from conformance.model.errors import with_place
from conformance.model.pytorch.loading import FlatModel, base, fresh, tensors_in
from conformance.model.pytorch.signature import signature
from conformance.model.pytorch.watching import (
    NO_ARITHMETIC,
    VISION_OPS,
    ModuleTracker,
    is_library,
    name_of,
    result_of,
)
from conformance.model.recording.records import Signature, TorchModel, Trace, TracedCall
from reports.text.wording import some


def make(model: TorchModel) -> None:
    base(model)


def trace(model: TorchModel, in_full: bool = False) -> Trace:
    """A model has thousands of calls of its layers' ops, so their values are kept only `in_full`."""
    flat = fresh(model)
    recorder, inputs = _Recorder(flat, in_full), flat.inputs()
    try:
        with torch.no_grad(), recorder:
            result = flat.result(*inputs)
    except BaseException as error:
        raise StageError("run", f"the model fails on its example: {with_place(error)}") from None
    if not tensors_in(result):
        kind = type(result).__name__
        raise StageError("run", f"the model returns a {kind}, in which no tensor was found")
    reals = [t for t in (*flat.parameters(), *inputs, *flat.buffers()) if t.is_floating_point()]
    found = signature(model, flat, result)
    return Trace(
        dtype=str(reals[0].dtype).removeprefix("torch.") if reals else "float32",
        signature=found,
        calls=tuple(recorder.calls),
        others=dict(recorder.others),
        labels=frozenset(name for name, t in flat.example.items() if recorder.is_label(t)),
        notes=tuple(_notes(model, flat, found)),
    )


class _Recorder(Interceptor):
    def __init__(self, flat: FlatModel, in_full: bool) -> None:
        super().__init__()
        self._in_full = in_full
        self.calls: list[TracedCall] = []
        self.others: Counter[str] = Counter()
        self._labels: list[torch.Tensor] = []
        self._tracker = ModuleTracker(flat)
        self._batched: FrameType | None = None

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        caller = sys._getframe(2)
        self._notice_batched_nms(caller)
        found = readers.read(function, args, kwargs)
        # The libraries ask for sizes to check their arguments, which no export keeps.
        if found and not (found[0] == "size" and is_library(caller.f_code.co_filename)):
            self._record(*found, caller)  # First, since the call may work in place.
        name = name_of(function)
        if name == "binary_cross_entropy":  # It refuses a target that has been scaled.
            self._labels += [target.clone() for target in args[1:2]]
        result = function(*args, **kwargs)
        outputs = tensors_in(result_of(function, args, result)).values()
        if outputs and not found and name not in NO_ARITHMETIC:
            self.others[readers.uncovered(function, name, tensors_in([args, kwargs]))] += 1
        return result

    def is_label(self, tensor: torch.Tensor) -> bool:
        values = tensor.flatten()
        same_size = (label.flatten() for label in self._labels if label.numel() == values.numel())
        return any(torch.equal(values.to(label.dtype), label) for label in same_size)

    def _notice_batched_nms(self, frame: FrameType) -> None:
        """It is plain Python, so it shows only as the caller of other functions."""
        code = frame.f_code
        if code.co_name == "batched_nms" and VISION_OPS in code.co_filename:
            if frame is not self._batched:
                names = ("boxes", "scores", "idxs", "iou_threshold")
                self._record("batched_nms", {name: frame.f_locals[name] for name in names}, frame)
            self._batched = frame

    def _record(self, op: str, arguments: dict[str, Any], frame: FrameType) -> None:
        beyond, declared = arguments.pop(readers.BEYOND, ""), readers.OPS[op].inputs
        tensors = {k: arguments[k] for k in declared if arguments.get(k) is not None}
        attrs = {name: value for name, value in arguments.items() if name not in declared}
        self._labels += [tensor.clone() for name, tensor in tensors.items() if declared[name].label]
        try:
            inputs = {name: from_tensor(tensor) for name, tensor in tensors.items()}
        except (TypeError, RuntimeError):
            inputs, beyond = {}, "its tensors are not plain and dense"
        attrs = {k: v.item() if isinstance(v, torch.Tensor) else v for k, v in attrs.items()}
        if readers.OPS[op].is_layer and not self._in_full:
            outlines = {name: (array.shape, array.dtype) for name, array in inputs.items()}
            self.calls.append(
                TracedCall(op, self._tracker.place(frame), {}, attrs, beyond, outlines)
            )
        else:
            copies = {name: array.copy() for name, array in inputs.items()}
            self.calls.append(TracedCall(op, self._tracker.place(frame), copies, attrs, beyond))


def _notes(model: TorchModel, flat: FlatModel, found: Signature) -> Iterator[str]:
    if model.saved and model.saved.imports:
        yield f"Taken from their files, and not as they are in memory: {some(model.saved.imports, 5)}."
    if found.dropped:
        yield f"Not tensors, so not compared: {some(found.dropped, 5)}."
    if found.is_training:
        yield "The model was checked in eval mode."
    if any(isinstance(module, torch.jit.ScriptModule) for module in flat.modules()):
        yield "Calls inside TorchScript modules cannot be seen, and were not judged."
