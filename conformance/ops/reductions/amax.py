import reference
from conformance.core.op import Space
from conformance.inputs import integers
from conformance.inputs.operands import candidates
from conformance.ops import forms_in
from conformance.ops.reductions import BOTH_AXES, FURTHER_AXES, MATRIX, OVER_AXES, rows_op

OP = rows_op(
    reference.amax,
    [Space([MATRIX], {"dim": (-1, ()), "keepdim": (False, True)}), OVER_AXES[1]],
    candidates,
    lambda attrs: 1,
    integer_values=integers.candidates,
    of_integers={"spaces": BOTH_AXES},
    further=FURTHER_AXES,
    forms=forms_in("reductions", "graph", "te", pytorch="torch"),
    nodes=["ReduceMax"],
    opsets=(9,),
)
