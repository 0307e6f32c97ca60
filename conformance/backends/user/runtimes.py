"""A user's runtime module."""

from collections.abc import Mapping

import numpy as np
import onnx

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner, StageError
from conformance.backends.user.calling import calling, outputs_of
from conformance.backends.user.importing import imported
from conformance.core.outcome import Fault
from reference.bounds import Array


def newest_opset() -> int:
    return onnx.defs.onnx_opset_version()


def load(blueprint: Blueprint, model: bytes) -> Runner:
    graph = onnx.load_from_string(model).graph
    constants = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in constants]
    try:
        with calling():
            session = imported(blueprint.module).load_onnx(model)
    except Fault as fault:
        raise StageError("load", str(fault)) from None
    if not callable(session):
        raise StageError("load", f"load_onnx returned {type(session).__name__}, not a function")

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        feed = {name: np.asarray(arrays[name], order="C") for name in names}
        with calling():
            return outputs_of(session(feed))

    return run
