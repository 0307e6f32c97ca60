"""onnxslim, with its default settings."""

import onnx
import onnxslim

from conformance.backends.program import Blueprint


def transform(blueprint: Blueprint, model: bytes) -> bytes:
    return onnxslim.slim(onnx.load_from_string(model)).SerializeToString()


def fired(blueprint: Blueprint, model: bytes) -> list[str]:
    return []
