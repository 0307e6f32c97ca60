"""An op that takes booleans and integers, and has two outputs."""

import numpy as np

from conformance.core.dtypes import BOOLEAN, INDICES
from conformance.core.op import Input, Op, Space
from reference.numerics import Bounded, Definition


@Definition
def masked_times(p, input, mask, count):
    """`count·input` where mask holds and 0 elsewhere, and where the count is above 1."""
    value = np.where(mask, p.real("input", input) * count, 0)
    bound = p.error(1) * np.abs(value) + p.tiny
    return Bounded(value, np.abs(value), bound), Bounded.exact(np.asarray(count > 1))


def draw(draw):
    draw.spread(draw.axes("input"))
    shape = draw.shape("input")
    mask, count = draw.rng.random(shape) < 0.5, draw.rng.integers(1, 5, shape)
    return {"input": draw.reals("input"), "mask": mask, "count": count}


INPUTS = {"input": Input(), "mask": Input(dtypes=BOOLEAN), "count": Input(dtypes=INDICES)}
FORMS = {"pytorch": "tests.toys.pytorch_form", "graph": "tests.toys.graph_form"}

OP = Op(masked_times, INPUTS, [Space([dict.fromkeys(INPUTS, (2, 3))], {}, INDICES)], draw, FORMS)
