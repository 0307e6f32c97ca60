import reference
from conformance.inputs import integers
from conformance.ops import forms_in
from conformance.ops.reductions import FURTHER_AXES, INTEGER_SUMS, OVER_AXES, rows_op

OP = rows_op(
    reference.sum,
    OVER_AXES,
    integer_values=integers.terms,
    of_integers=INTEGER_SUMS,
    further=FURTHER_AXES,
    forms=forms_in("reductions", "pytorch", "graph", "te"),
    nodes=["ReduceSum"],
    opsets=(9, 13),
    reduction=lambda attrs: "sum",
)
