import reference
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op

OP = binary_op(
    reference.div,
    forms_in("arithmetic", "pytorch", "graph", "te"),
    ["Div"],
    {"rounding_mode": (None, "floor", "trunc")},
    aten=("div", "divide", "true_divide"),
)
