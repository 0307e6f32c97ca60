import math

import numpy as np

import reference
from conformance.core.op import Space
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops import forms_in
from conformance.ops.normalising import NORMALISED
from conformance.ops.reductions import CUBE, IMAGES, MATRIX, rows_op
from reference.numerics import Array


def _values(draw: Draw) -> Array:
    values = terms(draw, "input", NORMALISED)
    values = np.where(np.isnan(values), 0, values) if draw.attrs["p"] == math.inf else values
    if draw.one_in(8):
        draw.note("exact zeros")  # A vector of zeros, which eps is there for.
        values[:1] = 0
    return values


OP = rows_op(
    reference.normalize,
    [
        Space([MATRIX], {"p": (2.0, 1.0), "eps": (1e-12, 0.0)}),
        Space([CUBE], {"p": (3.0, math.inf), "dim": (-1,), "eps": (0.5,)}),
    ],
    _values,
    lambda attrs: int(attrs["p"] == math.inf),
    further=[Space([IMAGES], {"p": (2.0, 0.5, 1.5), "dim": (1, 0, (-2, -1))})],
    forms=forms_in("normalising", "graph", pytorch="torch.nn.functional"),
    nodes=["LpNormalization"],
    opsets=(9,),
    continuous={"p": (0.5, 4.0)},
)
