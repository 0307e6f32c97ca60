import numpy as np

import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs import classes, regimes
from conformance.inputs.draw import Draw
from conformance.ops import AS_A_LOSS, forms_in
from reference.numerics import Array

_LABELS = (*regimes.PROBABILITIES, regimes.any_magnitude, regimes.special, regimes.not_a_number)


def _draw(draw: Draw) -> dict[str, Array]:
    axis = draw.attrs["axis"]
    classes.sizes(draw, "logits", draw.axes("logits")[axis])
    logits = classes.logits(draw, "logits", axis)
    return {"logits": logits, "labels": _labels(draw, logits, axis)}


def _labels(draw: Draw, logits: Array, axis: int) -> Array:
    labels = draw.reals("labels", _LABELS, regimes.TAME_PROBABILITIES)
    style = draw.choice(("distribution", "one-hot", "any", "any", "the softmax"))
    if style == "any":
        return labels
    if style == "one-hot":
        draw.note("exact zeros")
        return (np.indices(labels.shape)[axis] == np.argmax(labels, axis, keepdims=True)) * 1.0
    if style == "the softmax":
        draw.note("cancellation")
        labels = np.exp(logits - np.max(logits, axis, keepdims=True))
    return np.nan_to_num(np.abs(labels) / np.sum(np.abs(labels), axis, keepdims=True))


OP = Op(
    reference.softmax_cross_entropy,
    inputs={"logits": Input("n ..."), "labels": Input("n ...")},
    spaces=[
        Space(
            [{"logits": shape, "labels": shape} for shape in [(2, 3), (2, 3, 4)]],
            {"axis": (-1, 1, 0), "reduction": ("mean", "none", "sum"), "scale": (1.0, 0.3, 128.0)},
        )
    ],
    draw=_draw,
    forms=forms_in("classes", "pytorch", "te"),
    reduction=AS_A_LOSS,
    # Before 13, Softmax and LogSoftmax flatten every axis from `axis` on.
    opsets=(9, 12, 13),
    continuous={"scale": (1e-3, 1e3)},
    further=[
        Space(
            [{"logits": shape, "labels": shape} for shape in [(2, 3, 4, 5), (2, 3, 4)]],
            {"axis": (-2, 2, -3), "reduction": ("mean", "none", "sum"), "scale": (1.0, -2.0)},
        ),
        Space([{"logits": (3,), "labels": (3,)}], {"reduction": ("none",)}),
    ],
)
