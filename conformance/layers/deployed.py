"""Sets the untouched model against the inspected one, and finds the fusion that parts them."""

import bisect
from collections.abc import Mapping, Sequence

from conformance.core.dtypes import is_float
from conformance.layers.distance import distance
from conformance.layers.effects import Effects
from conformance.layers.grouping import Layer, layers_between
from conformance.layers.running import Runner
from reference.bounds import Array
from reports.format.layers import Comparison

Tensors = Mapping[str, Array]


def compared(theirs: Tensors, ours: Tensors, effects: Effects, times: float = 1) -> Comparison:
    """Of the outputs that both have. Rounding may move `theirs` so many `times` as far as ours."""
    apart = {name: distance(theirs[name], ours[name]) for name in theirs if name in ours}
    if not apart:
        return Comparison("unknown", why="the inspection did not reach an output")
    worst = max(apart.values())
    beyond = [
        name for name, far in apart.items() if far and not effects.is_rounding(name, far / times)
    ]
    if not beyond:
        return Comparison("rounding" if worst else "same", worst)
    if effects.survey.opaque:
        return Comparison("unknown", worst, "a node that is not judged may explain that")
    if not any(
        is_float(ours[name].dtype) and ours[name].shape == theirs[name].shape for name in beyond
    ):
        return Comparison("unknown", worst, "a near tie may explain that")
    return Comparison("differs", worst)


def fused_apart(
    runner: Runner, layers: Sequence[Layer], inspected: Tensors, apart: float
) -> list[Layer] | None:
    """The layers with the shortest run of them unseen, at which the model behaves as deployed."""
    graph = runner.fed.graph

    def hiding(start: int, end: int) -> list[Layer]:
        seen = {name for layer in (*layers[:start], *layers[end:]) for name in layer.outputs}
        return layers_between(graph, seen | inspected.keys())

    def differs(start: int, end: int) -> bool:
        found = (pair for ran in runner.layers(hiding(start, end)) for pair in ran.outputs.items())
        return any(
            distance(a, inspected[name]) > apart / 64 for name, a in found if name in inspected
        )

    if not differs(0, len(layers)):
        return None
    end = bisect.bisect_left(range(len(layers)), True, key=lambda end: differs(0, end))
    start = bisect.bisect_left(range(1, end), True, key=lambda start: not differs(start, end))
    return hiding(start, end)
