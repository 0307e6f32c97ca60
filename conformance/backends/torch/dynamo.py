"""The ONNX exporter that is built on `torch.export`."""

from typing import Any

import torch

from conformance.backends.program import Blueprint
from conformance.backends.torch import table_reuse, tracing


def export(blueprint: Blueprint) -> bytes:
    table_reuse.reuse_translations()
    module, arguments = tracing.traceable(blueprint)
    options = {"input_names": list(blueprint.example), "opset_version": blueprint.opset}
    shapes = tracing.dynamic_shapes(blueprint, torch.export.Dim)
    model = onnx_model(module, arguments, dynamic_shapes=shapes, **options)
    return tracing.at_opset(model, blueprint.opset)


def onnx_model(module: Any, arguments: Any, **options: Any) -> Any:
    table_reuse.reuse_composite_ops()
    return torch.onnx.export(module, arguments, dynamo=True, verbose=False, **options).model_proto
