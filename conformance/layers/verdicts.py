"""Judges one layer on the inputs that the runtime gave it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.core.dtypes import FLOATS, rounded, widened
from conformance.core.outcome import Outcome
from conformance.graphs.evaluation import BEYOND, evaluated, unknown
from conformance.graphs.subgraph import case_of
from conformance.judging.judge import SYMPTOMS, Divergence, Truth, Verdict, judge
from conformance.layers.grouping import Fed, Layer
from reference.bounds import Array, Bounded

_TOO_WIDE = "its bound is too wide to tell"


@dataclass(frozen=True)
class Judged:
    """`share` is the largest error over its bound, and `roughness` how far honest rounding may move
    an element, as a share of it. Unless it is empty, `why` says why there is no verdict.
    """

    true: Sequence[Array] = ()
    symptom: str = ""
    detail: str = ""
    share: float | None = None
    roughness: float = 0.0
    why: str = ""


def truth_of(fed: Fed, layer: Layer, inputs: Mapping[str, Array]) -> Truth:
    nodes = [fed.graph.nodes[at] for at in layer.nodes]
    case = case_of(nodes, fed.graph.opset, _with_weights(fed, layer, inputs), layer.outputs)
    own = str(fed.dtype(layer.outputs[0]))
    return Truth.under(fed.precision, replace(case, dtype=own) if own in FLOATS else case)


def judged(fed: Fed, layer: Layer, inputs: Mapping[str, Array], outputs: Sequence[Array]) -> Judged:
    """Without `outputs`, it gives only the true ones."""
    nodes = [fed.graph.nodes[at] for at in layer.nodes]
    if why := next(filter(None, (unknown(node, fed.graph.opset) for node in nodes)), ""):
        return Judged(why=why)
    try:
        if outputs and not any(fed.computes[at] for at in layer.nodes):
            moved = evaluated(nodes, fed.graph.opset, _with_weights(fed, layer, inputs))
            if all(map(_is_same, (moved[name] for name in layer.outputs), outputs)):
                return Judged(outputs)
        truth = truth_of(fed, layer, inputs)
    except BEYOND as error:
        return Judged(why=str(error))
    true = [rounded(each.value, truth.dtype(at).name) for at, each in enumerate(truth.answers)]
    if not outputs:
        return Judged(true)
    verdict = judge(truth, Outcome(tuple(outputs)))
    found = Judged(true, share=_share(truth, verdict), roughness=_roughness(truth))
    for first in verdict.divergences[:1]:
        return replace(found, symptom=first.symptom, detail=_detail(first, verdict, outputs))
    return replace(found, why=_TOO_WIDE) if truth.is_weak and not _is_sharp(truth) else found


def _is_sharp(truth: Truth) -> bool:
    """Beside its largest value, by which a layer moves the model. Most of a Gelu's may be next to 0."""
    return all(
        isinstance(answer, Bounded)
        and np.max(truth.likely_limit(at), initial=0)
        < truth.precision.u**0.5 * np.abs(answer.value).max(initial=0)
        for at, answer in enumerate(truth.answers)
    )


def _with_weights(fed: Fed, layer: Layer, inputs: Mapping[str, Array]) -> dict[str, Array]:
    return {**inputs, **{name: fed.graph.weight(name) for name in layer.weights}}


def _is_same(true: object, actual: Array) -> bool:
    is_like = isinstance(true, np.ndarray) and (true.dtype, true.shape) == (
        actual.dtype,
        actual.shape,
    )
    return is_like and np.asarray(true).tobytes() == actual.tobytes()


@np.errstate(all="ignore")
def _share(truth: Truth, verdict: Verdict) -> float:
    shares = (
        np.asarray(
            each.error
            / np.where(each.bound == truth.limits[at], truth.likely_limit(at), each.bound)
        )
        for at, each in verdict.measured.items()
    )
    return max((float(each.max(where=np.isfinite(each), initial=0)) for each in shares), default=0)


@np.errstate(all="ignore")
def _roughness(truth: Truth) -> float:
    answer = truth.answers[0]
    if not isinstance(answer, Bounded) or answer.likely is None:
        return 0.0
    likely, size = np.broadcast_arrays(answer.likely, np.abs(answer.value))
    usual = np.isfinite(likely + size)
    return float(
        np.nan_to_num(likely.sum(where=usual) / size.sum(where=usual), posinf=1).clip(max=1)
    )


@np.errstate(all="ignore")
def _detail(divergence: Divergence, verdict: Verdict, outputs: Sequence[Array]) -> str:
    if divergence.mask is None:
        return divergence.detail or SYMPTOMS[divergence.symptom]
    found, mask = verdict.measured[divergence.output], np.asarray(divergence.mask)
    at = np.unravel_index(
        np.argmax(np.where(mask, np.nan_to_num(found.error, nan=1e300), -1)), mask.shape
    )
    actual, true = widened(outputs[divergence.output])[at], np.asarray(found.value)[at]
    where = "beyond honest rounding" if divergence.symptom == "inaccurate" else "outside the bound"
    count = f"{np.count_nonzero(mask):,} of {mask.size:,} elements"
    return f"{count} {where}; at {list(map(int, at))}, got {float(actual):.9g}, expected {float(true):.9g}"
