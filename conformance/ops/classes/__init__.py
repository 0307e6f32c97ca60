import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import INDICES
from conformance.core.op import Input, Twins

INPUTS = {
    "input": Input("c | n c ..."),
    "target": Input("n ...", INDICES, label=True),
    "weight": Input("c"),
}
OR_PROBABILITIES = INPUTS | {"target": Input("n ...", INDICES, label=True, real_axes="c | n c ...")}


def one_hot_and_indices(example: Case) -> Twins | None:
    """For class probabilities. Weights and smoothing are left out, so that their faults are found."""
    target = example.inputs["target"]
    if target.dtype.kind in "iu":
        return None
    axis = min(target.ndim - 1, 1)
    indices = np.asarray(target.argmax(axis))
    hot = np.moveaxis(np.eye(target.shape[axis], dtype=target.dtype)[indices], -1, axis)
    plain = {**example.inputs, "weight": None, "label_smoothing": 0.0}
    return plain | {"target": hot.copy()}, plain | {"target": indices}
