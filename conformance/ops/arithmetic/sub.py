import reference
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op

OP = binary_op(
    reference.sub,
    forms_in("arithmetic", "graph", "te", pytorch="torch"),
    ["Sub"],
    {"alpha": (1.0, 2.5)},
    integer_attrs={"alpha": (1, 3)},
    aten=("sub", "subtract"),
)
