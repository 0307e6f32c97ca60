import reference
from conformance.core.op import Space
from conformance.inputs import integers
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

_MATRIX = [{"input": (2, 3)}]

OP = function_op(
    reference.clamp,
    with_bends(0.1, 1.0, 6.0),
    forms=forms_in("activations", "graph", "te", pytorch="torch"),
    nodes=["Clip"],
    settings=[{"min": 0.0, "max": 6.0}, {"min": -0.1}, {"max": 1.0}, {"min": 1.0, "max": -1.0}],
    opsets=(9, 11, 12),
    aten=("clamp", "clip", "clamp_min", "clamp_max"),
).with_integers(
    integers.elementwise,
    spaces=[
        Space(_MATRIX, {"min": [1], "max": [100]}),
        # Limits that float32 and float64 do not hold.
        Space(_MATRIX, {"min": [-(2**24) - 1], "max": [2**31 - 2]}, dtypes=["int32"]),
        Space(_MATRIX, {"max": [2**53 + 1]}, dtypes=["int64"]),
    ],
    further=[Space([{"input": (2,)}, {"input": ()}], {"min": [7], "max": [None, 3]})],
)
