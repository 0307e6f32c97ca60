import reference
from conformance.core.op import Op, Space
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops import forms_in
from conformance.ops.images import BATCH, IMAGE, LONGEST, SINGLE, choice, pooled_sizes
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    pooled_sizes(draw)
    return {"input": terms(draw, "input")}


OP = Op(
    reference.avg_pool2d,
    inputs=IMAGE,
    spaces=[
        choice(only=(), kernel_size=3, stride=2, padding=1),
        Space(
            [BATCH],
            {
                "kernel_size": [(3, 2)],
                "stride": [2],
                "padding": [1],
                "ceil_mode": [True],
                "count_include_pad": (True, False),
            },
            dtypes=["float32"],
        ),
        choice(kernel_size=(2, 3), ceil_mode=True),
        choice(kernel_size=2, stride=1, divisor_override=3),
        choice(SINGLE, kernel_size=7, padding=(3, 0), count_include_pad=False),
    ],
    draw=_draw,
    forms=forms_in("images", "graph", "te", pytorch="torch.nn.functional"),
    # As for max_pool2d, and onnxruntime has another kernel from 19.
    opsets=(9, 10, 19, 22),
    further=[
        Space(
            [BATCH, SINGLE],
            {
                "kernel_size": (2, (5, 3)),
                "stride": (None, 1, (1, 4)),
                "padding": (0, 1),
                "ceil_mode": (False, True),
                "count_include_pad": (True, False),
                "divisor_override": (None, -2),
            },
        )
    ],
    longest=LONGEST,
    aten=["avg_pool2d"],
    nodes=["AveragePool"],
)
