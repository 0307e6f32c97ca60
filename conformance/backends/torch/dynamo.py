"""The ONNX exporter that is built on `torch.export`."""

from dataclasses import replace
from typing import Any

import torch

from conformance.backends.program import Blueprint
from conformance.backends.torch import program_reuse, table_reuse, tracing


def export(blueprint: Blueprint) -> bytes:
    options = {
        "input_names": list(blueprint.example),
        "opset_version": blueprint.opset,
        "dynamic_shapes": tracing.dynamic_shapes(blueprint, torch.export.Dim),
    }
    if blueprint.shortcuts:
        model = _with_shortcuts(blueprint, options)
    else:
        model = onnx_model(*tracing.traceable(blueprint), **options)
    return tracing.at_opset(model, blueprint.opset)


def _with_shortcuts(blueprint: Blueprint, options: dict[str, Any]) -> Any:
    table_reuse.reuse_translations()
    table_reuse.reuse_composite_ops()
    blueprint.form()  # Its module may bring translations of its own.
    example = tuple((array.shape, array.tobytes()) for array in blueprint.example.values())
    program = program_reuse.exported(
        (repr(replace(blueprint, opset=None)), example),
        blueprint.opset or 0,
        afresh=lambda: onnx_program(*tracing.traceable(blueprint), **options),
        again=lambda decomposed: onnx_program(decomposed, (), **options),
    )
    return program.model_proto


def onnx_model(module: Any, arguments: Any, **options: Any) -> Any:
    return onnx_program(module, arguments, **options).model_proto


def onnx_program(module: Any, arguments: Any, **options: Any) -> Any:
    _forget_recurrent_kernels()
    try:
        return torch.onnx.export(module, arguments, dynamo=True, verbose=False, **options)
    finally:
        _forget_recurrent_kernels()


def _forget_recurrent_kernels() -> None:
    """The exporter swaps the kernels of these ops to keep their number of steps dynamic, but an op
    remembers the kernel that it last had. So only the first export in a process would keep that axis.
    """
    for op in (torch.ops.aten.lstm.input, torch.ops.aten.gru.input):
        getattr(op, "_dispatch_cache", {}).clear()
