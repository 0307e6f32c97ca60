import reference
from conformance.inputs import integers
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op

OP = binary_op(
    reference.div,
    forms_in("arithmetic", "pytorch", "graph", "te"),
    ["Div"],
    {"rounding_mode": (None, "floor", "trunc")},
    integer_attrs={"rounding_mode": ("trunc", "floor")},
    integer_values=integers.division,
    aten=("div", "divide", "true_divide"),
)
