import reference
from conformance.ops import forms_in
from conformance.ops.reductions import ALONG_AN_AXIS, FURTHER_AXIS, rows_op

OP = rows_op(
    reference.cumsum,
    ALONG_AN_AXIS,
    further=FURTHER_AXIS,
    forms=forms_in("reductions", "graph", "te", pytorch="torch"),
    nodes=["CumSum"],
    opsets=(11, 14),
)
