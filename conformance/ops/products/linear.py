import reference
from conformance.core.op import Input, Op, Space
from conformance.ops import forms_in
from conformance.ops.products import over_k

OP = Op(
    reference.linear,
    inputs={"input": Input("... k"), "weight": Input("k | o k"), "bias": Input("o")},
    spaces=[
        Space(
            [
                {"input": (2, 3), "weight": (4, 3), "bias": (4,)},
                {"input": (2, 3, 4), "weight": (5, 4), "bias": (5,)},
            ]
        ),
        Space(
            [{"input": (3,), "weight": (4, 3)}, {"input": (2, 3), "weight": (3,)}],
            dtypes=["float32"],
        ),
    ],
    draw=over_k,
    forms=forms_in("products", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9, 11),
    further=[
        Space(
            [
                {"input": (2, 3, 4, 5), "weight": (6, 5)},
                {"input": (2, 3), "weight": (4, 3), "bias": (1,)},
            ]
        )
    ],
    longest={"o": 1103, "k": 4099, "d1": 1103, "d2": 131, "d3": 131},
    aten=["linear"],
    nodes=["Gemm"],
)
