"""onnxsim, with its default settings."""

import onnx
import onnxsim

from conformance.backends.program import Blueprint


def transform(blueprint: Blueprint, model: bytes) -> bytes:
    return onnxsim.simplify(onnx.load_from_string(model))[0].SerializeToString()


def fired(blueprint: Blueprint, model: bytes) -> list[str]:
    return []
