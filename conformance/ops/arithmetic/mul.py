import reference
from conformance.core.node import same_as
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op

OP = binary_op(
    reference.mul,
    forms_in("arithmetic", "graph", "te", pytorch="torch"),
    {"Mul": same_as(reference.mul)},
    aten=("mul", "multiply"),
)
