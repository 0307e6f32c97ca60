import reference
from conformance.core.op import Op, Space
from conformance.inputs.draw import Draw
from conformance.inputs.operands import candidates
from conformance.ops import forms_in
from conformance.ops.images import BATCH, IMAGE, LONGEST, SINGLE, choice, pooled_sizes
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    pooled_sizes(draw)
    return {"input": candidates(draw)}


OP = Op(
    reference.max_pool2d,
    inputs=IMAGE,
    spaces=[
        choice(only=(), kernel_size=3, stride=2, padding=1),
        choice(kernel_size=2, padding=1, ceil_mode=True),
        choice(kernel_size=(2, 3), stride=(3, 1), padding=(0, 1), dilation=(2, 3), ceil_mode=True),
        choice(kernel_size=(3, 2), stride=2, return_indices=True),
        choice(SINGLE, kernel_size=2),
    ],
    draw=_draw,
    forms=forms_in("images", "graph", "te", pytorch="torch.nn.functional"),
    # ceil_mode and dilation arrive at 10, and 22 drops a window that starts in the padding.
    opsets=(9, 10, 22),
    further=[
        Space(
            [BATCH, SINGLE],
            {
                "kernel_size": (2, (5, 3)),
                "stride": (None, 1, (1, 4)),
                "padding": (0, 1),
                "dilation": (1, 2),
                "ceil_mode": (False, True),
                "return_indices": (False, True),
            },
        )
    ],
    longest=LONGEST,
    aten=["max_pool2d", "max_pool2d_with_indices"],
    nodes=["MaxPool"],
)
