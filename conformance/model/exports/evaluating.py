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

    for at, outputs in plain.walk(runner.fed.graph, runner.fed.inputs, noted):
        is_exact = bool(outputs)
        if not is_exact and len(given) == len(runner.fed.graph.reads[at]):
            outputs |= _on_runtime(runner, at, given)
        yield at, outputs, is_exact
        given.clear()


def _on_runtime(runner: Runner, at: int, given: Mapping[str, Array]) -> dict[str, Array]:
    """Empty if the runtime cannot run the node by itself."""
    fed, node = runner.fed, runner.fed.graph.nodes[at]
    with np.errstate(all="ignore"):
        inputs = {
            name: np.asarray(array, fed.dtype(name) or fed.main_dtype, order="C")
            if is_float(array.dtype)
            else array
            for name, array in given.items()
        }
    names = [name for name in node.output if name]
    model = fed.graph.model_of(
        [node],
        [declared(name, array) for name, array in inputs.items()],
        [fed.types.get(name, onnx.ValueInfoProto(name=name)) for name in names],
        (),
    )
    return dict(zip(names, runner.run(model.SerializeToString(), inputs).outputs, strict=False))
