import reference
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op

OP = binary_op(
    reference.add,
    forms_in("arithmetic", "graph", "te", pytorch="torch"),
    ["Add"],
    {"alpha": (1.0, -0.3)},
    integer_attrs={"alpha": (1, 3)},
)
