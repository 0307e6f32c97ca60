"""Judges one layer on the inputs that the runtime gave it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.core.dtypes import FLOATS, is_float, rounded, widened
from conformance.core.outcome import Outcome
from conformance.core.values import is_narrow, is_ordinary, is_same, ordinary, outline
from conformance.frontends.onnx.evaluation import BEYOND, evaluated, unknown
from conformance.judging.judge import SYMPTOMS, Divergence, Truth, Verdict, judge
from conformance.model.graph.subgraph import case_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.grouping import PRODUCTS, Layer
from conformance.model.layers.parts import varying
from reference.numerics import Answer, Array, Bounded

_TOO_WIDE = "its bound is too wide to tell"
_FEW = 16  # Of so few, most may be near ties by chance.
# A mask that hides nothing is all 0 on its way through these.
_OF_MASKS = {"Add", "Sub", "Mul", "Cast", "CastLike", "Equal", "Less", "Greater", "Min", "Max"}


@dataclass(frozen=True)
class LayerVerdict:
    """`share` is the largest error over its bound, and `likely` how far honest rounding moves each
    element of each real output. Unless it is empty, `why` says why there is no verdict.
    """

    true: Sequence[Array] = ()
    symptom: str = ""
    detail: str = ""
    share: float | None = None
    likely: Mapping[str, Array] = field(default_factory=dict)
    why: str = ""


def truth_of(model: ModelWithInputs, layer: Layer, inputs: Mapping[str, Array]) -> Truth:
    nodes = [model.graph.nodes[at] for at in layer.nodes]
    case = case_of(nodes, model.graph.opset, _with_weights(model, layer, inputs), layer.outputs)
    own = str(model.dtype(layer.outputs[0]))
    return Truth.under(model.precision, replace(case, dtype=own) if own in FLOATS else case)


def judged(
    model: ModelWithInputs, layer: Layer, inputs: Mapping[str, Array], outputs: Sequence[Array]
) -> LayerVerdict:
    """Without `outputs`, it gives only the true ones."""
    nodes = [model.graph.nodes[at] for at in layer.nodes]
    if why := next(filter(None, (unknown(node, model.graph.opset) for node in nodes)), ""):
        return LayerVerdict(why=why)
    try:
        only_moves = not any(model.computes[at] for at in layer.nodes)
        if only_moves and (found := _moved(model, layer, inputs, outputs)):
            return found
        truth = truth_of(model, layer, inputs)
    except BEYOND as error:
        return LayerVerdict(why=str(error))
    dtypes = [model.dtype(name) for name in layer.outputs]
    true = [
        rounded(each.value, (own if own and is_narrow(own) else truth.dtype(at)).name)
        for at, (each, own) in enumerate(zip(truth.answers, dtypes, strict=True))
    ]
    if not outputs:
        return LayerVerdict(true)
    verdict = judge(truth, Outcome(results := tuple(map(ordinary, outputs))))
    found = LayerVerdict(true, share=_share(truth, verdict), likely=_likely(truth, layer))
    for first in verdict.divergences[:1]:
        return replace(found, symptom=first.symptom, detail=_detail(first, verdict, results))
    is_wide = any(map(_is_open, truth.answers)) or (truth.is_weak and not _is_sharp(truth))
    return replace(found, why=_why_void(model, layer, inputs, true) or _TOO_WIDE * is_wide)


def _moved(
    model: ModelWithInputs, layer: Layer, inputs: Mapping[str, Array], outputs: Sequence[Array]
) -> LayerVerdict | None:
    """None if ordinary numbers differ. The judge knows what else they may be, such as a flushed 0."""
    nodes = [model.graph.nodes[at] for at in layer.nodes]
    values = evaluated(nodes, model.graph.opset, _with_weights(model, layer, inputs))
    true = [each for name in layer.outputs if isinstance(each := values[name], np.ndarray)]
    if len(true) < len(layer.outputs):
        return None
    for expected, actual in zip(true, outputs, strict=False):
        if is_same(expected, actual):
            continue
        if is_ordinary(expected.dtype):
            return None
        if outline(expected) != outline(actual):
            return LayerVerdict(
                true, "shape", f"{outline(actual):.200} instead of {outline(expected):.200}"
            )
        return LayerVerdict(true, "value", "its elements are not those that it was given")
    return LayerVerdict(true)


def _why_void(
    model: ModelWithInputs, layer: Layer, inputs: Mapping[str, Array], true: Sequence[Array]
) -> str:
    """On such values, a wrong kernel gives what a right one does."""
    if not (kinds := set(layer.working(model))):
        return ""
    if not any(each.size for each in true):
        return "it has no elements on these inputs"
    if all(is_float(each.dtype) and np.isnan(each).all() for each in true):
        return "its result is all NaN on these inputs"
    nodes = (model.graph.nodes[at] for at in layer.nodes)
    biases = {name for node in nodes if node.op_type in PRODUCTS for name in node.input[2:]}
    taken = (each for name, each in varying(model, inputs).items() if name not in biases)
    reals = [each for each in taken if is_float(each.dtype) and each.size > 1]
    zeros = [not each.any() for each in reals]
    is_dead = any(zeros) and (kinds & PRODUCTS or (all(zeros) and kinds - _OF_MASKS))
    is_void = is_dead and not _takes_masks(model, layer)
    return "it is given only zeros on these inputs" if is_void else ""


def _takes_masks(model: ModelWithInputs, layer: Layer) -> bool:
    """Whether its reals are made of truth values or whole numbers alone, with no table or product."""
    graph = model.graph
    nodes = graph.before(layer.outputs)
    inputs = {name for at in nodes for name in graph.reads[at]} & model.inputs.keys()
    read = {name for at in nodes if model.varies[at] for name in graph.reads[at]}
    tables = (name for name in read & graph.weights.keys() if len(graph.weights[name].dims) > 1)
    return not any(map(model.is_real, (*inputs, *tables)))


def _is_open(answer: Answer) -> bool:
    """Whether rounding leaves most of its whole numbers open, of those that ONNX defines. A code is not
    open for lying on a tie, or for being sure only in the first 8 bits of its tensor's range.
    """
    if not isinstance(answer, Bounded) or answer.value.dtype.kind == "f":
        return False
    bounds = np.asarray(answer.bound)[np.isfinite(answer.bound)]
    is_undefined = bool(answer.value.size) and not bounds.size
    most = max(np.ptp(answer.value.astype(float)) / 256, 1) if answer.ends and bounds.size else 0.5
    return is_undefined or 2 * int(np.count_nonzero(bounds > most)) > max(bounds.size, _FEW)


def _is_sharp(truth: Truth) -> bool:
    """Beside its largest value, by which a layer moves the model. Most of a Gelu's may be next to 0."""
    return all(
        isinstance(answer, Bounded)
        and np.max(truth.likely_limit(at), initial=0)
        < truth.precision.u**0.5 * np.abs(answer.value).max(initial=0)
        for at, answer in enumerate(truth.answers)
    )


def _with_weights(
    model: ModelWithInputs, layer: Layer, inputs: Mapping[str, Array]
) -> dict[str, Array]:
    return {**inputs, **{name: model.graph.weight(name) for name in layer.weights}}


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
def _likely(truth: Truth, layer: Layer) -> dict[str, Array]:
    """An overflow is no rounding."""
    return {
        name: np.nan_to_num(np.asarray(answer.likely, np.float32), nan=0, posinf=0)
        for name, answer in zip(layer.outputs, truth.answers, strict=True)
        if isinstance(answer, Bounded) and answer.likely is not None
    }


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
    got, expected = (f"{float(x):.9g}" if x.dtype.kind == "f" else str(x) for x in (actual, true))
    return f"{count} {where}; at {list(map(int, at))}, got {got}, expected {expected}"
