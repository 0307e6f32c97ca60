import numpy as np

import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs.draw import Draw
from conformance.inputs.losses import quarters
from conformance.ops import forms_in
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    *planes, height, width = draw.axes("input")
    if not draw.sizes and draw.one_in(12):
        side = draw.choice((7, 64, 14, 56))  # Feature maps as networks have them.
        draw.sizes.update({height: side, width: side})
    elif not draw.long([height, width]):
        draw.spread([*planes, height, width])
        return {"input": draw.reals("input")}
    for axis in planes:
        draw.size(axis, (1, 2))
    style = draw.choice(("any", "ones", "quarters"))
    if style == "ones":
        draw.note("exactly representable sums")
        return {"input": np.ones(draw.shape("input"))}
    return {"input": quarters(draw, "input") if style == "quarters" else draw.reals("input")}


OP = Op(
    reference.global_avg_pool,
    inputs={"input": Input("... h w")},
    spaces=[Space([{"input": (2, 3, 4, 5)}, {"input": (3, 4, 5)}])],
    draw=_draw,
    forms=forms_in("pooling", "pytorch", "graph", "te"),
    opsets=(9,),
    nodes=["GlobalAveragePool"],
)
