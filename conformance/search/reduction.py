"""Looks for one node that shows a divergence by itself, where no second runtime could run the graph."""

from conformance.backends.stages import StageError
from conformance.core.outcome import Outcome
from conformance.judging.judge import Divergence, Truth, judge
from conformance.search.judged import Subject
from conformance.workers.pool import Built

_ONE_AT_A_TIME = "conformance.backends.onnx.nodes:one_at_a_time"


def guilty_node(subject: Subject, truth: Truth, divergence: Divergence) -> str:
    """Its type, or nothing. A node that ONNX defines through others gives way to one of those."""
    outer = _guilty(subject, truth, divergence, "")
    return outer and (_guilty(subject, truth, divergence, outer) or outer)


def _guilty(subject: Subject, truth: Truth, divergence: Divergence, expand: str) -> str:
    """ONNX's evaluator is no oracle, so it stands in only where our own judge accepts its answer."""
    if not isinstance(built := subject.built, Built) or built.model is None:
        return ""
    runtime = built.backend.runtime
    arguments = (runtime.code, built.blueprint, built.model, truth.case.inputs, expand)
    try:
        runs = subject.pool.call(runtime.worker_name, _ONE_AT_A_TIME, *arguments, seconds=60)
    except StageError:
        return ""
    (_, unaided), *others = (
        (node, {each.symptom for each in judge(truth, Outcome(tuple(outputs))).divergences})
        for node, outputs in runs
    )
    return (
        "" if unaided else next((node for node, seen in others if divergence.symptom in seen), "")
    )
