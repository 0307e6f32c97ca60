"""Evaluates an export in float64. The runtime stands in for each node that has no exact result."""

from collections.abc import Iterator, Mapping

from conformance.core.dtypes import is_float, rounded
from conformance.model.graph import plain
from conformance.model.layers.grouping import Layer
from conformance.model.layers.running import Runner
from reference.numerics import Array


def evaluated(runner: Runner) -> Iterator[tuple[int, Mapping[str, Array], bool]]:
    """Each node's place and outputs, and whether those are exact."""
    model, graph = runner.model, runner.model.graph

    def narrowed(name: str, array: Array) -> Array:
        dtype = str(model.dtype(name) or model.main_dtype)
        return rounded(array, dtype) if is_float(array.dtype) else array

    for at, given, outputs in plain.steps(graph, model.inputs):
        if not (is_exact := bool(outputs)):  # They stay missing if the runtime fails too.
            names = tuple(filter(None, graph.nodes[at].output))
            layer = Layer((at,), tuple(graph.reads[at]), (), names)
            outcome = runner.part([layer], {name: narrowed(name, a) for name, a in given.items()})
            outputs |= zip(names, outcome.outputs, strict=False)
        yield at, outputs, is_exact
