import reference
from conformance.inputs import integers
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op

OP = binary_op(
    reference.remainder,
    forms_in("arithmetic", "graph", "te", pytorch="torch"),
    ["Mod"],
    integer_values=integers.division,
)
