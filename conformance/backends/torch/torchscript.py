"""The ONNX exporter that is built on TorchScript's tracer."""

import io
from typing import Any

import onnx
import torch

from conformance.backends.program import Blueprint
from conformance.backends.torch import tracing


def export(blueprint: Blueprint) -> bytes:
    module, arguments = tracing.traceable(blueprint, for_jit=True)
    options = {"input_names": list(blueprint.example), "opset_version": blueprint.opset}
    model = onnx_model(module, arguments, dynamic_axes=tracing.named_axes(blueprint), **options)
    return tracing.at_opset(model, blueprint.opset)


def onnx_model(module: Any, arguments: Any, **options: Any) -> Any:
    torch.onnx.export(module, arguments, file := io.BytesIO(), dynamo=False, **options)
    return onnx.load_from_string(file.getvalue())
