import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.inputs.unary import settle
from conformance.ops import forms_in
from reference.numerics import Array

SHAPES = (
    {"input": (2, 17), "weight": (17,)},
    {"input": (2, 3), "weight": (1,)},
    {"input": (2, 3, 4, 5), "weight": (3,)},
    {"input": (2, 2, 4, 5), "weight": (1,)},
)


def _inputs(draw: Draw) -> dict[str, Array]:
    settle(draw)
    slopes = draw.reals("weight", tame=(regimes.unit, *regimes.TAME))
    return {"input": draw.reals("input"), "weight": slopes}


OP = Op(
    reference.prelu,
    inputs={"input": Input("N C ..."), "weight": Input("C")},
    spaces=[Space(SHAPES)],
    draw=_inputs,
    forms=forms_in("elementwise", "graph", "te", pytorch="torch"),
    opsets=(9,),
    # A model's channel count is fixed by its weights, and TOPI's kernel takes no other kind.
    fixed_axes=lambda attrs: ("C",),
    further=[
        Space(
            [
                {"input": (2, 3, 4), "weight": (3,)},
                {"input": (2, 4, 3, 5, 6), "weight": (4,)},
                {"input": (2, 300), "weight": (300,)},
                {"input": (3,), "weight": (1,)},
            ]
        )
    ],
    nodes=["PRelu"],
)
