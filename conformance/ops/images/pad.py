import math

import numpy as np

import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.images import BATCH, LONGEST, choice
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    mode, pairs = draw.attrs["mode"], np.reshape(draw.attrs["pad"], (-1, 2))[::-1]
    cut, most = np.maximum(-pairs, 0).sum(1), pairs.max(1)
    least = {"reflect": np.maximum(most, cut) + 1, "circular": cut + np.maximum(most, 1)}.get(
        mode, cut + 1
    )
    shapes.images(draw, least.tolist())
    return {"input": draw.reals("input")}


OP = Op(
    reference.pad,
    inputs={"input": Input("C W | N C W | N C H W | N C D H W")},
    spaces=[
        choice(only=(), pad=(1, 2, 0, 3), value=0.1),
        choice(pad=(-1, 2), value=-math.inf),
        Space(
            [BATCH],
            {"pad": [(2, 1, 0, 3), (-1, 2, 1, -2)], "mode": ("reflect", "replicate", "circular")},
            dtypes=["float32"],
        ),
    ],
    draw=_draw,
    forms=forms_in("images", "graph", "te", pytorch="torch.nn.functional"),
    # The sizes become an input at 11, and wrap arrives at 19.
    opsets=(9, 11, 19),
    further=[
        Space(
            [{"input": (2, 5)}, {"input": (2, 3, 5)}],
            {"pad": [(3, 0), (4, 4)], "mode": ("constant", "reflect", "replicate", "circular")},
        ),
        Space(
            [{"input": (2, 3, 4, 5, 6)}],
            {"pad": [(1, 0, 2, 2, 0, 1)], "mode": ("reflect", "replicate", "circular")},
        ),
    ],
    longest=LONGEST,
    aten=["pad"],
    nodes=["Pad"],
)
