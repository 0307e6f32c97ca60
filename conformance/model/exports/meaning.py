"""Does the graph mean what PyTorch meant? Both are evaluated in float64, where rounding hides nothing."""

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from conformance.model.exports.measuring import DRAWN
from conformance.model.layers.deployed import compared
from conformance.model.layers.effects import Effects
from conformance.model.layers.survey import Tensors
from conformance.model.recording.records import EagerRuns
from reference.numerics import FORMATS
from reports.format.checks import Configuration
from reports.format.layers import Comparison

_ATTRIBUTE = 32 * FORMATS["float32"].u


def meaning(
    found: Configuration, eager: EagerRuns, kept: Sequence[bool], effects: Effects
) -> Comparison:
    """`kept` marks the graph's outputs that eager has too."""
    names = list(itertools.compress(effects.survey.model.graph.outputs, kept))
    theirs = eager.exact or eager.outputs
    if len(names) != len(theirs):
        return Comparison("unknown", why="they have other outputs")
    drawn = eager.drawn | {each.output for each in found.measurements if each.detail == DRAWN}
    outputs = {ours: theirs[n] for ours, n in zip(names, theirs, strict=True) if n not in drawn}
    verdict = _compared(found, eager, outputs, effects)
    if drawn and verdict.verdict != "differs":
        return Comparison("unknown", why="an output depends on a random draw")
    return verdict


def _compared(
    found: Configuration, eager: EagerRuns, outputs: Tensors, effects: Effects
) -> Comparison:
    survey, times = effects.survey, 1 if eager.exact else 2
    verdict = compared(outputs, effects.exact, effects, times)
    if verdict.verdict != "differs":
        return verdict
    if (verdict.distance or 0) < survey.half_the_digits:
        # PyTorch has in float64 what the graph has only from the runtime.
        exact = {n: a for n, a in outputs.items() if not survey.rests_on_the_runtime(n)}
        if compared(exact, effects.exact, effects, times).verdict != "differs":
            why = "the runtime's rounding in a node that is not judged is part of that"
            return replace(verdict, verdict="unknown", why=why)
    on_example = (m for m in found.measurements if m.scale == 1 and not m.inputs)
    if any(m.verdict == "inconclusive" and m.error for m in on_example):
        return replace(verdict, verdict="unknown", why="a tie may explain that")
    if found.dtype == "float64" and (verdict.distance or 0) <= _ATTRIBUTE:
        return replace(verdict, verdict="rounding")  # ONNX holds an attribute in float32.
    return verdict
