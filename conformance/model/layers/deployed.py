"""Sets the untouched model against the inspected one, and finds the fusion that parts them."""

import bisect
from collections.abc import Sequence

from conformance.core.outcome import Outcome
from conformance.core.values import is_same, outline
from conformance.model.layers.distance import distance, gaps, numbers
from conformance.model.layers.effects import Effects
from conformance.model.layers.grouping import Layer, layers_between
from conformance.model.layers.running import TOO_LARGE
from conformance.model.layers.survey import Tensors
from reference.numerics import Array
from reports.format.layers import Comparison

_UNSTEADY = 0.01


def compared(theirs: Tensors, ours: Tensors, effects: Effects, times: float = 1) -> Comparison:
    """Of all of `theirs`. Rounding may move them so many `times` as far as ours."""
    ours = {**effects.survey.outputs, **ours}
    if not theirs or theirs.keys() - ours.keys():
        return Comparison("unknown", why="the inspection did not reach an output")
    apart = {name: distance(theirs[name], ours[name]) for name in theirs}
    beyond = [n for n in apart if apart[n] and not _agree(n, theirs[n], ours[n], effects, times)]
    if faults := [name for name in beyond if not effects.tie_before(name)]:
        return Comparison("differs", max(apart[name] for name in faults))
    worst = max(apart.values())
    for name in beyond or [n for n in apart if apart[n] and _is_unsteady(n, apart[n], effects)]:
        tie = effects.tie_before(name)
        why = f"rounding changes the choice of {tie}" if tie else "rounding alone moves it as far"
        return Comparison("unknown", worst, why)
    return Comparison("rounding" if worst else "same", worst)


def as_deployed(whole: Outcome, effects: Effects) -> Comparison:
    survey, names = effects.survey, effects.survey.model.graph.outputs
    if whole.fault:
        return Comparison("unknown" if whole.fault == TOO_LARGE else "differs", why=whole.message)
    if len(whole.outputs) != len(names):
        return Comparison("differs", why=f"it gives {len(whole.outputs)} outputs for {len(names)}")
    return set_against(dict(zip(names, whole.outputs, strict=True)), survey.outputs, effects)


def set_against(theirs: Tensors, ours: Tensors, effects: Effects) -> Comparison:
    """A runtime may compute more finely than the model says, unless a tensor is exposed."""
    if all(name in ours and is_same(array, ours[name]) for name, array in theirs.items()):
        return Comparison("same", 0)
    for name in theirs.keys() & ours.keys():
        kinds = [_kind(each[name]) for each in (theirs, ours)]
        if kinds[0] != kinds[1]:
            return Comparison("differs", why=f"{name} is {kinds[0]:.80} instead of {kinds[1]:.80}")
    found = compared(theirs, ours, effects)
    if found.agrees:
        return found
    if compared(theirs, effects.exact, effects).agrees:
        return Comparison("finer", found.distance)
    errors = {n: distance(ours[n], a) for n, a in effects.exact.items() if n in theirs}
    if not effects.survey.deviating and any(
        _is_unsteady(*each, effects) for each in errors.items()
    ):
        return Comparison("unknown", why="rounding or overflow has cost that one too many digits")
    return found


def _kind(value: Array) -> str:
    """What a comparison of its elements would not show."""
    return outline(value) if value.dtype.hasobject else value.dtype.name


def _agree(name: str, theirs: Array, ours: Array, effects: Effects, times: float = 1) -> bool:
    theirs, ours = numbers(theirs), numbers(ours)
    if theirs.shape != ours.shape:
        return False
    apart = gaps(theirs, ours)
    return not apart.any() or (name in effects.exact and effects.is_rounding(name, apart, times))


def _is_unsteady(name: str, apart: float, effects: Effects) -> bool:
    """Where rounding explains a hundredth, and half of the digits, it would explain a fault as well."""
    is_real = numbers(effects.exact[name]).dtype.kind == "f"
    return is_real and apart > max(effects.survey.half_the_digits, _UNSTEADY)


def fused_apart(layers: Sequence[Layer], effects: Effects) -> list[Layer] | None:
    """The layers with the shortest run of them unseen, at which the model leaves the inspected one."""
    runner, inspected = effects.survey.runner, effects.survey.outputs
    graph = runner.model.graph
    always = inspected.keys() & graph.writers.keys()
    always |= graph.unrolling.borders.intersection(n for layer in layers for n in layer.outputs)

    def hiding(start: int, end: int) -> list[Layer]:
        seen = {name for layer in (*layers[:start], *layers[end:]) for name in layer.outputs}
        return layers_between(graph, seen | always)

    def differs(start: int, end: int) -> bool:
        found = (pair for run in runner.layers(hiding(start, end)) for pair in run.outputs.items())
        return not all(_agree(n, a, inspected[n], effects) for n, a in found if n in inspected)

    if not differs(0, len(layers)):
        return None
    end = bisect.bisect_left(range(len(layers)), True, key=lambda end: differs(0, end))
    start = bisect.bisect_left(range(1, end), True, key=lambda start: not differs(start, end))
    return hiding(start, end)
