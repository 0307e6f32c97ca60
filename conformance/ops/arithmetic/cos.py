import math

import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.cos,
    with_bends(*(math.pi / 2 * turns for turns in (1, 2, 3, 4, 201, 20_001))),
    forms=forms_in("arithmetic", "graph", "te", pytorch="torch"),
    nodes=["Cos"],
)
