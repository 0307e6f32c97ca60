import reference
from conformance.core.node import same_as
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op

OP = binary_op(
    reference.sub,
    forms_in("arithmetic", "graph", "te", pytorch="torch"),
    {"Sub": same_as(reference.sub)},
    {"alpha": (1.0, 2.5)},
    aten=("sub", "subtract"),
)
