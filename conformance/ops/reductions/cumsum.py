import reference
from conformance.inputs import integers
from conformance.ops import forms_in
from conformance.ops.reductions import ALONG_AN_AXIS, FURTHER_AXIS, INTEGER_SUMS, rows_op

OP = rows_op(
    reference.cumsum,
    ALONG_AN_AXIS,
    integer_values=integers.terms,
    of_integers=INTEGER_SUMS,
    further=FURTHER_AXIS,
    forms=forms_in("reductions", "graph", "te", pytorch="torch"),
    nodes=["CumSum"],
    opsets=(11, 14),
)
