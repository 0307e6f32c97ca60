"""ONNX's own node cases for our ops, generated from the installed onnx package, against our judge."""

import functools

import numpy as np
import onnx
import pytest

from benchmarks import onnx_cases
from conformance.core.case import Case
from conformance.core.dtypes import FLOATS
from conformance.core.outcome import Outcome
from conformance.files.cases import attributes
from conformance.judging.judge import Truth, judge
from conformance.ops import CATALOGUE

# These must diverge, for the reason given.
BY_CONVENTION = {
    "test_roialign_mode_max": "ONNX's max is of weighted pixels, not of interpolated samples",
    "test_nonmaxsuppression_flipped_coordinates": "ONNX takes reversed corners; our domain does not",
    "test_prelu_broadcast": "ONNX broadcasts the slope along the last axis, PyTorch along axis 1",
    "test_prelu_example": "ONNX takes a slope for each element, PyTorch one for each channel",
}
# ONNX's RoiAlign cases are typed in with four decimals, so they cannot meet a float32 bound.
FOUR_DECIMALS = 1e-4


def unary(op):
    return lambda inputs, attrs, outputs, opset: [(op, {"input": inputs[0]}, {}, outputs[0])]


def class_loss(op):
    def translate(inputs, attrs, outputs, opset):
        named = dict(zip(("input", "target", "weight"), inputs, strict=False))
        given = {name: attrs[name] for name in ("reduction", "ignore_index") if name in attrs}
        return [(op, named, given, outputs[0])]

    return translate


def prelu(inputs, attrs, outputs, opset):
    return [("prelu", {"input": inputs[0], "weight": inputs[1]}, {}, outputs[0])]


def roi_align(inputs, attrs, outputs, opset):
    image, boxes, batch = inputs
    shift = attrs.get("coordinate_transformation_mode", "half_pixel" if opset >= 16 else "")
    given = {
        "output_size": [attrs.get("output_height", 1), attrs.get("output_width", 1)],
        "spatial_scale": attrs.get("spatial_scale", 1.0),
        "sampling_ratio": attrs.get("sampling_ratio", 0),
        "aligned": shift == "half_pixel",
        "mode": attrs.get("mode", "avg"),
    }
    rois = np.c_[batch, boxes].astype(boxes.dtype)
    return [("roi_align", {"input": image, "rois": rois}, given, outputs[0])]


def nms(inputs, attrs, outputs, opset):
    """One case of ours for each image and class."""
    boxes, scores, limit, iou_threshold, score_threshold = inputs
    given = {
        "iou_threshold": iou_threshold.item(),
        "score_threshold": score_threshold.item(),
        "max_output_boxes": limit.item(),
        "center_point_box": bool(attrs.get("center_point_box", 0)),
    }
    rows = outputs[0]
    return [
        (
            "nms",
            {"boxes": boxes[i], "scores": scores[i, c]},
            given,
            rows[(rows[:, 0] == i) & (rows[:, 1] == c), 2],
        )
        for i, c in np.ndindex(scores.shape[:2])
    ]


NODES = {
    "Sigmoid": unary("sigmoid"),
    "Exp": unary("exp"),
    "Neg": unary("neg"),
    "Relu": unary("relu"),
    "GlobalAveragePool": unary("global_avg_pool"),
    "PRelu": prelu,
    "SoftmaxCrossEntropyLoss": class_loss("cross_entropy"),
    "NegativeLogLikelihoodLoss": class_loss("nll_loss"),
    "RoiAlign": roi_align,
    "NonMaxSuppression": nms,
}


@functools.cache
def node_cases():
    return [case for case in onnx_cases.node_cases() if len(case.model.graph.node) == 1]


def objections(theirs):
    """Why our judge does not accept ONNX's expected outputs."""
    node = theirs.model.graph.node[0]
    attrs = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    attrs = {k: v.decode() if isinstance(v, bytes) else v for k, v in attrs.items()}
    ((inputs, outputs),) = theirs.data_sets
    opset = theirs.model.opset_import[0].version
    for op, named, given, expected in NODES[node.op_type](inputs, attrs, outputs, opset):
        case = Case(
            CATALOGUE.ops[op], inputs[0].dtype.name, named, attributes(CATALOGUE.ops[op], given)
        )
        try:
            verdict = judge(Truth.of(case), Outcome((np.asarray(expected),)))
        except ValueError as error:
            yield str(error)
            continue
        if op != "roi_align" or verdict.measured[0].error.max() > FOUR_DECIMALS:
            yield from (divergence.symptom for divergence in verdict.divergences)


@pytest.mark.parametrize("kind", NODES)
def test_onnx_cases_conform_or_differ_by_a_listed_convention(kind):
    found = [
        case
        for case in node_cases()
        if case.model.graph.node[0].op_type == kind and case.data_sets[0][0][0].dtype.name in FLOATS
    ]
    differing = {case.name: reasons for case in found if (reasons := list(objections(case)))}
    print(f"{kind}: {len(found) - len(differing)} of {len(found)} conform; {differing}")
    assert found
    assert set(differing) == {case.name for case in found} & BY_CONVENTION.keys()
