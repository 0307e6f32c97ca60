import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from reference.numerics import Array

# Lengths that float16 and float32 cannot hold.
_LONG = (2049, 2**24 + 1)


def _draw(draw: Draw) -> dict[str, Array]:
    axes = draw.axes("input")
    if not draw.sizes and len(axes) > 1 and draw.one_in(8):
        # Behind an empty axis, any length takes no memory.
        draw.sizes.update(dict.fromkeys(axes, 1) | {axes[0]: 0, axes[-1]: draw.choice(_LONG)})
        draw.note("long inputs")
    elif not draw.long(axes, reduced=False):
        draw.spread(axes)
    return {"input": draw.reals("input")}


OP = Op(
    reference.size,
    inputs={"input": Input()},
    spaces=[Space([{"input": (2, 3, 4)}], {"dim": (-1, 0)})],
    draw=_draw,
    forms=forms_in("shapes", "pytorch", "graph", "te"),
    opsets=(9, 11),  # Gather takes a negative index from 11.
    further=[
        Space([{"input": (2, 3, 4, 5)}], {"dim": (1, -2, 3, -4)}),
        Space([{"input": (2,)}], {"dim": (-1,)}),
    ],
    arithmetic=False,
)
