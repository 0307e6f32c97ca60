"""One case of a catalogue op by each way in, and results to try on all of them."""

import functools
import importlib
import math
from dataclasses import replace

import numpy as np
import onnx
import torch

from conformance.backends.onnx import graph
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.backends.stages import StageError
from conformance.core.dtypes import rounded
from conformance.core.outcome import Declined, Outcome
from conformance.frontends.onnx.evaluation import constants
from conformance.inputs.strategies import stream
from conformance.judging.judge import Truth, judge
from conformance.kernels.formula import Formula
from conformance.model.graph.subgraph import case_of
from conformance.ops import CATALOGUE
from conformance.planning import plan
from reference.numerics import Bounded
from tests.helpers import settings

# PyTorch and ONNX have no function or node that is one of these. Their forms are written-out steps.
_WRITTEN_OUT = {"kl_div_probs", "lamb_update", "softmax_cross_entropy", "quantized_sigmoid"}
_WRITTEN_OUT |= {"batched_nms", "nms_filter", "size"}
OPS = [
    name
    for name, op in CATALOGUE.ops.items()
    if not (op.gradient_of or name in _WRITTEN_OUT or name.endswith("_pattern"))
]


def cases(op, dtype, count):
    for variant in plan.variants(CATALOGUE.ops[op], settings(op=op, backend="torch", dtype=dtype)):
        attrs = {name: _as_a_node_holds(value, dtype) for name, value in variant.attrs.items()}
        yield from stream(replace(variant, attrs=attrs), count, 0)


def _as_a_node_holds(value, dtype):
    """Its attributes are in float32, and its constants in the dtype."""
    if isinstance(value, tuple):
        return tuple(_as_a_node_holds(each, dtype) for each in value)
    held = "float32" if dtype == "float64" else dtype
    return float(rounded(value, held)) if isinstance(value, float) else value


def as_onnx_has_it(case):
    """Its norms always have a weight and a bias, and its Softplus has no threshold."""
    if case.op.name == "softplus":
        return replace(case, attrs={**case.attrs, "threshold": math.inf})
    if not case.op.name.endswith("_norm"):
        return case
    x = case.inputs["input"]
    shape = case.attrs.get("normalized_shape", x.shape[1:2])
    neutral = {"weight": np.ones(shape, x.dtype), "bias": np.zeros(shape, x.dtype)}
    absent = (case.op.inputs.keys() & neutral.keys()) - case.inputs.keys()
    return case.with_inputs(**{name: neutral[name] for name in absent})


def as_a_formula(case):
    """None where PyTorch has no one call for it."""
    form = getattr(importlib.import_module(case.op.forms["pytorch"]), case.op.name)
    absent = dict.fromkeys(case.op.inputs.keys() - case.inputs.keys())
    function = functools.partial(form, **absent, **case.attrs)
    formula = Formula(function, (), case.inputs)
    try:
        with torch.no_grad():
            formula.apply(function, formula.tensors_like(case.inputs))
    except (Declined, RuntimeError, IndexError):  # Eager has no such kernel, or refuses the input.
        return None
    if case.op.name == "nms" and any(v for k, v in case.attrs.items() if k != "iou_threshold"):
        return None
    if case.attrs.get("score_threshold") is not None:
        return None
    return Truth.of(replace(case, op=replace(case.op, definition=formula), attrs={}))


def as_a_node(case):
    """None where ONNX has no node for it."""
    if "graph" not in case.op.forms:
        return None
    target = REGISTRY.backends["ort-graph"].at(onnx.defs.onnx_opset_version())
    try:
        model = graph.export(Program(replace(case, static=True).variant(), target).blueprint())
    except (StageError, onnx.shape_inference.InferenceError):
        return None
    body = onnx.load_from_string(model).graph
    given = {**constants(body), **case.inputs}
    nodes, outputs = [*body.node], [each.name for each in body.output]
    if case.op.name == "nms":  # What follows the node takes the last of its three columns.
        nodes = nodes[: 1 + [each.op_type for each in nodes].index("NonMaxSuppression")]
        outputs = [*nodes[-1].output]
    return Truth.of(replace(case_of(nodes, target.opset, given, outputs), dtype=case.dtype))


@np.errstate(all="ignore")
def results(truth):
    """The true result, others on both sides of its bound, and special values."""
    true = [rounded(each.value, truth.dtype(at).name) for at, each in enumerate(truth.answers)]
    first, dtype = truth.answers[0], true[0].dtype.name
    if first.value.dtype.kind != "f":
        changed = {"next": true[0] + 1, "reversed": np.flip(true[0]), "zeros": 0 * true[0]}
    else:
        value, u = first.value, truth.precision.u
        changed = {f"{k} roundings off": value * (1 + k * u) for k in (2, 4, 8, 32, 128, 1024)}
        changed |= {f"{k} times": value * k for k in (0, 1.9, np.inf, np.nan)}
        if isinstance(first, Bounded):
            bound = np.nan_to_num(first.bound, posinf=0)
            changed |= {f"{k} bounds off": value + k * bound for k in (0.3, -0.7, 1.3, -3)}
    return [("true", true), *((k, [rounded(v, dtype), *true[1:]]) for k, v in changed.items())]


def verdict(truth, outputs):
    """The symptoms, each with its elements, and whether a pass would count."""
    found = judge(truth, Outcome(tuple(outputs))).divergences
    places = [
        (d.symptom, None if d.mask is None else np.flatnonzero(d.mask).tolist()) for d in found
    ]
    return places, truth.is_weak
