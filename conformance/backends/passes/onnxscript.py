"""onnxscript's optimiser, which `torch.onnx.export` runs by default."""

import onnx
from onnxscript import optimizer

from conformance.backends.program import Blueprint


def transform(blueprint: Blueprint, model: bytes) -> bytes:
    return optimizer.optimize(onnx.load_from_string(model)).SerializeToString()


def fired(blueprint: Blueprint, model: bytes) -> list[str]:
    return []
