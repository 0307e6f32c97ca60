"""OpenVINO's CPU plugin, on an ONNX model."""

import functools
import sys
from collections.abc import Mapping
from typing import Any

import ml_dtypes  # noqa: F401  It teaches numpy the name bfloat16.
import numpy as np

# OpenVINO reports its own import over the network, unless this package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner, stage
from reference.numerics import Array

_HINTS = {"float16": "f16", "bfloat16": "bf16", "float64": "f64"}
_core = functools.cache(openvino.Core)


def load(blueprint: Blueprint, model: bytes) -> Runner:
    converted = _core().read_model(model)

    def fresh(reused: bool = True) -> Any:
        return _core().compile_model(converted, "CPU", configuration(blueprint.dtype, reused))

    with stage("compile"):
        sound = [fresh()]

    # After an error or an empty input it can get later inputs wrong, which no replay would show.
    def run(arrays: Mapping[str, Array]) -> list[Array]:
        if not all(array.size for array in arrays.values()):
            return _infer(fresh(reused=False), arrays)
        compiled = sound.pop() if sound else fresh()
        outputs = _infer(compiled, arrays)
        sound.append(compiled)
        return outputs

    return run


def configuration(dtype: str, reused: bool = False) -> dict[str, Any]:
    """Left to itself, it runs float32 in 16 bits on a processor that has them, and float64 in 32."""
    return {
        "INFERENCE_PRECISION_HINT": _HINTS.get(dtype, "f32"),
        "EXECUTION_MODE_HINT": "ACCURACY",
        "INFERENCE_NUM_THREADS": 2,  # With one, it swallows its own errors and runs on.
        "ENABLE_CPU_PINNING": False,
        # A kernel that it keeps from one shape can spoil a later one.
        **({"CPU_RUNTIME_CACHE_CAPACITY": 0} if reused else {}),
    }


def _infer(compiled: Any, arrays: Mapping[str, Array]) -> list[Array]:
    # A used request would hand back the last case's output, which can hide an unwritten element.
    request = compiled.create_infer_request()
    for port, by_place in zip(compiled.inputs, arrays, strict=False):
        # An input that is passed straight to an output may keep only the output's name.
        name = next((name for name in arrays if name in port.names), by_place)
        request.set_tensor(port, _to_tensor(arrays[name], port.element_type))
    request.infer()
    return [_to_array(request.get_tensor(port)) for port in compiled.outputs]


def _to_tensor(array: Array, element_type: Any) -> Any:
    tensor = openvino.Tensor(element_type, array.shape)
    tensor.data[...] = array.view(tensor.data.dtype)  # It shows bfloat16's bits as float16.
    return tensor


def _to_array(tensor: Any) -> Array:
    array = np.array(tensor.data)
    return array.view("bfloat16") if tensor.element_type == openvino.Type.bf16 else array
