import reference
from conformance.core.op import Op, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops import forms_in
from conformance.ops.images import BATCH, IMAGE, LONGEST, SINGLE, choice
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    shapes.images(draw, (1, 1), 5)
    return {"input": terms(draw, "input")}


OP = Op(
    reference.adaptive_avg_pool2d,
    inputs=IMAGE,
    spaces=[
        choice(only=(), output_size=(2, 3)),
        choice(output_size=7),
        choice(SINGLE, output_size=(None, 1)),
        choice({"input": (2, 3, 8, 12)}, output_size=(4, 4)),
        choice({"input": (2, 3, 5, 7)}, output_size=(3, 4)),
    ],
    draw=_draw,
    forms=forms_in("images", "te", pytorch="torch.nn.functional"),
    opsets=(9,),
    # The exporters need to know the windows.
    fixed_axes=lambda attrs: (
        ("H", "W") if attrs["output_size"] in ((4, 4), (3, 4), (None, 1)) else ()
    ),
    further=[Space([BATCH, SINGLE], {"output_size": (1, (5, None), (13, 2))})],
    longest=LONGEST,
    aten=["adaptive_avg_pool2d"],
)
