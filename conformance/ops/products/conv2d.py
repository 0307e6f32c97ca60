import reference
from conformance.core.op import Input, Op
from conformance.ops import forms_in
from conformance.ops.products import CONVOLVED, convolution_space, convolved

OP = Op(
    reference.conv2d,
    inputs={"input": Input("C H W | N C H W"), "weight": Input("O G kh kw"), "bias": Input("O")},
    spaces=[
        convolution_space((2, 3, 8, 9), (4, 3, 3, 3), 4, padding=1),
        convolution_space(
            (2, 4, 8, 9), (6, 2, 2, 3), stride=(2, 3), padding=(0, 2), dilation=(2, 1), groups=2
        ),
        convolution_space(
            (2, 3, 8, 9),
            (3, 1, 2, 4),
            3,
            padding="same",
            dilation=(1, 3),
            groups=3,
            only=["float32"],
        ),
        convolution_space((2, 8, 8), (3, 2, 1, 1), stride=2, padding="valid", only=["float32"]),
        convolution_space((2, 456, 4, 5), (2, 456, 3, 3), 2, only=["float32", "float16"]),
    ],
    draw=convolved,
    forms=forms_in("products", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9,),
    fixed_axes=lambda attrs: CONVOLVED,
    further=[
        convolution_space((2, 3, 9, 9), (8, 3, 7, 7), stride=2, padding=3),
        convolution_space((2, 16, 5, 6), (32, 1, 3, 3), 32, padding=4, groups=16),
        convolution_space((2, 17, 5, 6), (9, 17, 1, 1), 9),
    ],
    longest={"N": 64, "H": 131, "W": 301},
    aten=["conv2d"],
    nodes=["Conv"],
)
