"""A user's runtime module."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner, StageError
from conformance.backends.user.calling import calling, outputs_of
from conformance.backends.user.importing import imported
from conformance.core.outcome import Fault
from conformance.core.values import as_array, as_value, is_ordinary
from reference.numerics import Array


def newest_opset() -> int:
    return onnx.defs.onnx_opset_version()


def load(blueprint: Blueprint, model: bytes) -> Runner:
    graph = onnx.load_from_string(model).graph
    constants = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in constants]
    dtypes = [_dtype(value) for value in graph.output]
    try:
        with calling():
            session = imported(blueprint.module).load_onnx(model)
    except Fault as fault:
        raise StageError("load", str(fault)) from None
    if not callable(session):
        raise StageError("load", f"load_onnx returned {type(session).__name__}, not a function")

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        feed = {name: as_value(np.asarray(arrays[name], order="C")) for name in names}
        with calling():
            found = session(feed)
        if all(map(is_ordinary, dtypes)):
            return outputs_of(found)
        is_listed = isinstance(found, list | tuple) and len(found) == len(dtypes)
        return [*map(_as_declared, found if is_listed else [found], dtypes)]

    return run


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    if value.type.WhichOneof("value") not in (None, "tensor_type"):
        return np.dtype(object)
    kind = value.type.tensor_type.elem_type or onnx.TensorProto.FLOAT
    return onnx.helper.tensor_dtype_to_np_dtype(kind)


def _as_declared(value: Any, dtype: np.dtype[Any]) -> Array:
    """onnxruntime's own API gives the bytes of 8-bit reals."""
    array = as_array(value)
    is_bytes = dtype.name.startswith("float8") and array.dtype == np.uint8
    return array.view(dtype) if is_bytes else array
