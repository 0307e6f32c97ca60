"""A user's pass module."""

import onnx

from conformance.backends.program import Blueprint
from conformance.backends.user.calling import calling
from conformance.backends.user.importing import imported
from conformance.core.outcome import Fault


def transform(blueprint: Blueprint, model: bytes) -> bytes:
    with calling():
        found = imported(blueprint.module).transform_onnx(model)
    if isinstance(found, onnx.ModelProto):
        return found.SerializeToString()
    if not isinstance(found, bytes | bytearray):
        raise Fault("exception", f"transform_onnx returned {type(found).__name__}, not bytes")
    return bytes(found)
