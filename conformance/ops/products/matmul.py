import reference
from conformance.core.op import Input, Op, Space
from conformance.ops import forms_in
from conformance.ops.products import integers_over_k, over_k

OP = Op(
    reference.matmul,
    inputs={"input": Input("k | ... m k"), "other": Input("k | ... k n")},
    spaces=[
        Space([{"input": (2, 3), "other": (3, 4)}, {"input": (2, 1, 3, 4), "other": (5, 4, 6)}]),
        Space(
            [
                {"input": (3,), "other": (2, 3, 4)},
                {"input": (2, 3, 4), "other": (4,)},
                {"input": (3,), "other": (3,)},
            ],
            dtypes=["float32"],
        ),
    ],
    draw=over_k,
    forms=forms_in("products", "graph", "te", pytorch="torch"),
    opsets=(9,),
    further=[
        Space(
            [
                {"input": (2, 3, 4), "other": (4, 5)},
                {"input": (2, 3, 4), "other": (2, 4, 5)},
                {"input": (2, 3), "other": (3,)},
            ]
        )
    ],
    longest={"m": 1103, "n": 1103, "k": 4099, "d1": 131, "d2": 131},
    aten=("matmul", "mm", "bmm"),
    nodes=["MatMul"],
).with_integers(integers_over_k, spaces=[Space([{"input": (2, 3), "other": (3, 4)}])])
