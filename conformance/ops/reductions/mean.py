import reference
from conformance.ops import forms_in
from conformance.ops.reductions import FURTHER_AXES, OVER_AXES, rows_op

OP = rows_op(
    reference.mean,
    OVER_AXES,
    further=FURTHER_AXES,
    forms=forms_in("reductions", "pytorch", "graph"),
    nodes=["ReduceMean"],
    opsets=(9,),
    reduction=lambda attrs: "mean",
)
