"""onnxruntime, on the CPU with its default graph optimisations."""

import ctypes
import os
import tempfile
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.

import onnxruntime

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from reference.bounds import Array

_IN_FLOAT32 = "InsertedPrecisionFreeCast_"  # Before the name of a float16 tensor that it widens.
_BFLOAT16 = 16  # ONNX's number for the element type.


def load(blueprint: Blueprint, model: bytes) -> Runner:
    session = _session(model, blueprint.optimised)
    names = [value.name for value in session.get_inputs()]
    values = session.get_inputs() + session.get_outputs()
    plain = all("bfloat16" not in value.type for value in values)

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        feed = {name: np.asarray(arrays[name], order="C") for name in names}
        if plain:
            return session.run(None, feed)
        wrapped = {name: _to_value(array) for name, array in feed.items()}
        return [_to_array(value) for value in session.run_with_ort_values(None, wrapped)]

    return run


def newest_opset() -> int:
    """The newest opset at which this runtime loads a model."""
    from onnx import defs, helper

    values = [helper.make_tensor_value_info(name, 1, [1]) for name in "xy"]
    graph = helper.make_graph(
        [helper.make_node("Neg", ["x"], ["y"])], "probe", values[:1], values[1:]
    )
    for opset in range(defs.onnx_opset_version(), 9, -1):
        imports = [helper.make_opsetid("", opset)]
        try:
            _session(
                helper.make_model(graph, opset_imports=imports, ir_version=8).SerializeToString()
            )
        except Exception:
            continue
        return opset
    return 9


def survivors(model: bytes | str) -> set[str]:
    """The tensors that its fusions leave. The last level renames each of an image model's, for the
    layout, so it is left out. A model may also be a file.
    """
    import onnx

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "data"
    )
    with tempfile.TemporaryDirectory(prefix="opconform-") as folder:
        options.optimized_model_filepath = file = os.path.join(folder, "optimised.onnx")
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        nodes = onnx.load(file, load_external_data=False).graph.node
    return {name.removeprefix(_IN_FLOAT32) for node in nodes for name in node.output}


def _session(model: bytes, optimised: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # An arena would hand back the last case's output, which can hide an unwritten element.
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _to_value(array: Array) -> Any:
    if array.dtype == ml_dtypes.bfloat16:
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(
            array.view(np.uint16), _BFLOAT16
        )
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _to_array(value: Any) -> Array:
    if value.element_type() != _BFLOAT16:
        return value.numpy()
    size = value.tensor_size_in_bytes()
    data = ctypes.string_at(value.data_ptr(), size) if size else b""
    return np.frombuffer(data, ml_dtypes.bfloat16).reshape(value.shape())
