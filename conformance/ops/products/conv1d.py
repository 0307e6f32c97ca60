import reference
from conformance.core.op import Input, Op
from conformance.ops import forms_in
from conformance.ops.products import CONVOLVED, convolution_space, convolved

OP = Op(
    reference.conv1d,
    inputs={"input": Input("C W | N C W"), "weight": Input("O G kw"), "bias": Input("O")},
    spaces=[
        convolution_space((2, 3, 9), (4, 3, 3), 4, stride=2, padding=1),
        convolution_space(
            (2, 4, 9), (6, 2, 4), padding="same", dilation=3, groups=2, only=["float32"]
        ),
        convolution_space((3, 9), (3, 1, 2), 3, stride=3, padding=4, groups=3, only=["float32"]),
    ],
    draw=convolved,
    forms=forms_in("products", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9,),
    fixed_axes=lambda attrs: CONVOLVED,
    further=[
        convolution_space((2, 1, 20), (8, 1, 10), stride=5, padding="valid"),
        convolution_space((2, 80, 9), (5, 80, 3), 5, padding=2, dilation=2),
    ],
    longest={"N": 64, "W": 1103},
    aten=["conv1d"],
)
