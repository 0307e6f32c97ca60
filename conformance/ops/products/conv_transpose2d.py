import numpy as np

import reference
from conformance.core.op import Input, Op
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import all_terms
from conformance.ops import forms_in
from conformance.ops.forms.arguments import each
from conformance.ops.products import CONVOLVED, convolution_space
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    stride, padding, extra, dilation = (
        np.array(each(draw.attrs[name]))
        for name in ("stride", "padding", "output_padding", "dilation")
    )
    lacking = 2 * padding - extra - dilation * np.subtract(draw.shape("weight")[2:], 1)
    shapes.images(draw, (-(-lacking // stride) + 1).tolist())
    return all_terms(draw)


OP = Op(
    reference.conv_transpose2d,
    inputs={"input": Input("C H W | N C H W"), "weight": Input("C G kh kw"), "bias": Input("O")},
    spaces=[
        convolution_space((2, 3, 4, 5), (3, 2, 3, 3), 2, stride=2, padding=1, output_padding=1),
        convolution_space(
            (2, 4, 4, 5),
            (4, 3, 2, 3),
            6,
            stride=(3, 2),
            padding=(0, 3),
            output_padding=(2, 0),
            groups=2,
            only=["float32", "float16"],
        ),
        convolution_space(
            (2, 2, 4, 5), (2, 3, 3, 2), dilation=(2, 3), output_padding=(1, 0), only=["float32"]
        ),
        convolution_space((2, 4, 5), (2, 2, 2, 2), stride=2, dilation=2, only=["float32"]),
    ],
    draw=_draw,
    forms=forms_in("products", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9,),
    fixed_axes=lambda attrs: CONVOLVED,
    further=[
        convolution_space((2, 256, 3, 4), (256, 2, 4, 4), 2, stride=2, padding=1),
        convolution_space((2, 8, 3, 4), (8, 1, 1, 1), stride=3, groups=8),
    ],
    longest={"N": 64, "H": 64, "W": 131},
    aten=["conv_transpose2d"],
    nodes=["ConvTranspose"],
)
