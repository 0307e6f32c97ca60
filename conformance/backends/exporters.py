"""The sources that trace a PyTorch form: both ONNX exporters, and `torch.export`."""

import io
from collections.abc import Callable
from typing import Any

import torch

from conformance.backends import backward, shortcuts
from conformance.backends.eager import form_of, to_tensor
from conformance.backends.stages import stage
from conformance.case import Case
from conformance.program import Variant


class _Traced(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    # One tuple, since torch 2.9 cannot run the shape guards that it writes for `*tensors`.
    def forward(self, tensors: tuple[torch.Tensor, ...]) -> Any:
        return self.function(*tensors)


def dynamo(variant: Variant, example: Case, opset: int) -> bytes:
    with stage("export"):
        shortcuts.reuse_translations()
        shortcuts.reuse_composite_ops()
        module, tensors = _module(variant, example)
        program = torch.onnx.export(
            module,
            (tensors,),
            dynamo=True,
            opset_version=opset,
            input_names=list(example.inputs),
            dynamic_shapes=_dynamic_shapes(variant, torch.export.Dim),
            verbose=False,
        )
        return at_opset(program.model_proto, opset)


def torchscript(variant: Variant, example: Case, opset: int) -> bytes:
    import onnx

    with stage("export"):
        module, tensors = _module(variant, example, for_jit=True)
        file = io.BytesIO()
        torch.onnx.export(
            module,
            (tensors,),
            file,
            dynamo=False,
            opset_version=opset,
            input_names=list(example.inputs),
            dynamic_axes=_named_axes(variant),
        )
        return at_opset(onnx.load_from_string(file.getvalue()), opset)


def exported_program(variant: Variant, example: Case) -> Any:
    with stage("export"):
        shortcuts.reuse_composite_ops()
        module, tensors = _module(variant, example)
        # A named `Dim` would be refused wherever tracing assumes a size above 1.
        shapes = _dynamic_shapes(variant, lambda axis: torch.export.Dim.DYNAMIC)
        return torch.export.export(module, (tensors,), dynamic_shapes=shapes)


def _module(
    variant: Variant, example: Case, for_jit: bool = False
) -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
    form = form_of(variant)

    def function(*tensors: torch.Tensor) -> Any:
        return form(**variant.arguments(dict(zip(example.inputs, tensors, strict=True))))

    tensors = tuple(to_tensor(array) for array in example.inputs.values())
    if not variant.op.endswith("_grad"):
        return _Traced(function).eval(), tensors
    graph = backward.traced(function, tensors, static=variant.static is not None)
    return _Traced(backward.with_size_methods(graph) if for_jit else graph).eval(), tensors


def _named_axes(variant: Variant) -> dict[str, dict[int, str]]:
    return {
        tensor.name: {
            i: axis for i, axis in enumerate(variant.axes(tensor)) if isinstance(axis, str)
        }
        for tensor in variant.inputs
    }


def _dynamic_shapes(variant: Variant, dim: Callable[[str], Any]) -> Any:
    named = _named_axes(variant).values()
    dims = {axis: dim(axis) for axes in named for axis in axes.values()}
    return (tuple({i: dims[axis] for i, axis in axes.items()} for axes in named),) if dims else None


def at_opset(model: Any, opset: int) -> bytes:
    """The dynamo exporter may keep another opset than it was asked for, and only log it."""
    if (found := opset_of(model)) != opset:
        raise RuntimeError(f"asked for opset {opset}, the exporter kept opset {found}")
    return model.SerializeToString()


def opset_of(model: Any) -> int:
    return next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
