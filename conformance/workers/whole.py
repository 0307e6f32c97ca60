"""Inside a worker: one graph, which is run or rewritten once and then let go."""

import importlib
from collections.abc import Mapping
from typing import Any

from conformance.backends.onnx.validity import objection
from conformance.backends.program import Blueprint
from conformance.backends.stages import describe, is_ours, stage
from conformance.core.layouts import Operands
from conformance.core.outcome import Outcome
from conformance.workers.running import LaidOutInputs, Packed, packed_outcome
from reference.numerics import Array


def run(code: str, blueprint: Blueprint, model: bytes, inputs: Mapping[str, Array]) -> Packed:
    with stage("load"):
        runner = importlib.import_module(code).load(blueprint, model)
    return packed_outcome(runner, LaidOutInputs.of(Operands(inputs, {})))


def transform(code: str, blueprint: Blueprint, model: bytes) -> bytes | Outcome:
    """The rewritten model if it is valid, or else what went wrong."""
    try:
        found: Any = importlib.import_module(code).transform(blueprint, model)
    except Exception as error:
        if is_ours(error):
            raise
        return Outcome.failed(error, describe(error))
    if found != model and (flaw := objection(found)):
        return Outcome(fault="invalid", message=f"the rewritten model is not valid ONNX: {flaw}")
    return found
