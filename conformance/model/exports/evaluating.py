"""Evaluates an export in float64. The runtime stands in for each node that has no exact result."""

from collections.abc import Iterator, Mapping

import numpy as np
import onnx

from conformance.core.dtypes import is_float
from conformance.model.graph import plain
from conformance.model.graph.graph import declared
from conformance.model.layers.running import Runner
from reference.numerics import Array


def evaluated(runner: Runner) -> Iterator[tuple[int, Mapping[str, Array], bool]]:
    """Each node's place and outputs, and whether those are exact."""
    given: dict[str, Array] = {}

    def noted(at: int, name: str, array: Array) -> Array:
        given[name] = array
        return array

    for at, outputs in plain.walk(runner.model.graph, runner.model.inputs, noted):
        is_exact = bool(outputs)
        if not is_exact and len(given) == len(runner.model.graph.reads[at]):
            outputs |= _on_runtime(runner, at, given)
        yield at, outputs, is_exact
        given.clear()


def _on_runtime(runner: Runner, at: int, given: Mapping[str, Array]) -> dict[str, Array]:
    """Empty if the runtime cannot run the node by itself."""
    model, node = runner.model, runner.model.graph.nodes[at]
    with np.errstate(all="ignore"):
        inputs = {
            name: np.asarray(array, model.dtype(name) or model.main_dtype, order="C")
            if is_float(array.dtype)
            else array
            for name, array in given.items()
        }
    names = [name for name in node.output if name]
    proto = model.graph.model_of(
        [node],
        [declared(name, array) for name, array in inputs.items()],
        [model.types.get(name, onnx.ValueInfoProto(name=name)) for name in names],
        (),
    )
    return dict(zip(names, runner.run(proto.SerializeToString(), inputs).outputs, strict=False))
