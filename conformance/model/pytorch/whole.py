"""The model as a whole: run eagerly, and exported."""

import contextlib
import copy
import functools
import importlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import onnx
import torch

from conformance.backends.stages import StageError, stage
from conformance.backends.torch.tracing import at_opset, opset_of
from conformance.core.values import is_same
from conformance.files.arrays import from_tensor
from conformance.frontends.aten import readers
from conformance.frontends.aten.modes import Interceptor
from conformance.model.errors import in_full, with_place
from conformance.model.pytorch import tracer_warnings
from conformance.model.pytorch.loading import FlatModel, as_given, fresh, tensors_in
from conformance.model.pytorch.watching import ChanceWatcher
from conformance.model.recording.records import EagerRuns, ExportedFile, TorchModel
from reference.numerics import Array

_DRAWS = 16
T = TypeVar("T")
Tensors = Mapping[str, torch.Tensor]


def eager(model: TorchModel, scale: float, labels: Collection[str]) -> EagerRuns | None:
    """On the example with its real inputs scaled, but for `labels`. None if that changes nothing."""
    inputs = scaled(model, scale, labels)
    reals = _scalable(inputs, labels)
    if scale != 1 and not reals:
        return None
    nudged = {name: _nudged(t) if name in reals else t for name, t in inputs.items()}
    try:
        flat = fresh(model)
        with ChanceWatcher() as watcher:
            outputs = run(flat, inputs)
        drawn = _changing(flat, inputs, outputs) if watcher.drew else frozenset()
        again = run(fresh(model), nudged)
    except Exception as error:
        raise StageError("run", with_place(error)) from None
    wide = {name: t.double() if t.is_floating_point() else t for name, t in inputs.items()}
    exact = in_float64(model, lambda flat: run(flat, wide))
    return EagerRuns(_arrays(inputs), outputs, again, exact, watcher.drew, drawn)


def _changing(flat: FlatModel, inputs: Tensors, first: Mapping[str, Array]) -> frozenset[str]:
    """The outputs that change from run to run. On one copy, so that a generator that it holds moves on."""
    runs = (run(flat, inputs) for _ in range(_DRAWS))
    return frozenset(
        name
        for each in runs
        for name in first
        if not (name in each and is_same(each[name], first[name]))
    )


def scaled(model: TorchModel, scale: float, labels: Collection[str]) -> Tensors:
    example = fresh(model).example
    reals = _scalable(example, labels)
    return {name: t.detach() * scale if name in reals else t for name, t in example.items()}


def _scalable(inputs: Tensors, labels: Collection[str]) -> list[str]:
    return [name for name, t in inputs.items() if t.is_floating_point() and name not in labels]


def export(model: TorchModel, opset: int, code: str, file: str) -> ExportedFile:
    """Runs a script's lines on the model as it was given. They write `file`."""
    flat = as_given(model)
    try:
        with tracer_warnings.gathered() as warned:
            exec(code, {"copy": copy, "torch": torch, "model": flat.model, "example": flat.given})
        content = at_opset(exported := onnx.load(file), opset)
    except Exception as error:
        raise StageError("export", in_full(error)) from error
    constants = {tensor.name for tensor in exported.graph.initializer}
    inputs = {
        value.name: onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        for value in exported.graph.input
        if value.name not in constants
    }
    fixed = frozenset(
        (value.name, at)
        for value in exported.graph.input
        for at, axis in enumerate(value.type.tensor_type.shape.dim)
        if axis.HasField("dim_value")
    )
    return ExportedFile(content, inputs, len(exported.graph.output), fixed, tuple(warned))


@functools.cache
def default_opset(exporter: str) -> int:
    with stage("export"):
        onnx_model = importlib.import_module(exporter).onnx_model
        return opset_of(onnx_model(torch.nn.ReLU().eval(), (torch.ones(1),)))


def in_float64(model: TorchModel, use: Callable[[FlatModel], T]) -> T | None:
    """From the weights as rounded. A model that makes tensors may need the default dtype changed."""
    before = torch.get_default_dtype()
    for default in (torch.float64, before):
        flat = fresh(model, "float64")
        torch.set_default_dtype(default)
        try:
            with contextlib.suppress(Exception):
                return use(flat)
        finally:
            torch.set_default_dtype(before)
    return None


def run(flat: FlatModel, inputs: Tensors) -> dict[str, Array]:
    copies = [tensor.detach().clone() for tensor in inputs.values()]
    with torch.no_grad(), _RoiIndexGuard():
        return _arrays(tensors_in(flat.result(*copies), "output"))


def _arrays(tensors: Tensors) -> dict[str, Array]:
    return {name: from_tensor(tensor).copy() for name, tensor in tensors.items()}


def _nudged(tensor: torch.Tensor) -> torch.Tensor:
    """Whole numbers stay, since they may be indices."""
    signs = torch.randint(2, tensor.shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
    moved = (tensor.double() * (1 + signs.double() * torch.finfo(tensor.dtype).eps)).to(
        tensor.dtype
    )
    return torch.where(tensor == tensor.round(), tensor, moved)


class _RoiIndexGuard(Interceptor):
    """A rescaled input may hold RoiAlign's batch indices, which torchvision reads unchecked."""

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        op, found = readers.read(function, args, kwargs) or ("", {})
        if op == "roi_align":
            batch = found["rois"][:, 0]
            if not ((batch >= 0) & (batch < len(found["input"])) & (batch == batch.round())).all():
                raise ValueError("a box names no image of the batch")
        return function(*args, **kwargs)
