import math

import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.sin,
    with_bends(*(math.pi / 2 * turns for turns in (1, 2, 3, 4, 200, 20_000))),
    forms=forms_in("arithmetic", "graph", "te", pytorch="torch"),
    nodes=["Sin"],
)
