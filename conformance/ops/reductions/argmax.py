import reference
from conformance.core.op import Space
from conformance.inputs import integers, shapes
from conformance.inputs.operands import candidates
from conformance.ops import forms_in
from conformance.ops.reductions import BOTH_AXES, CUBE, FURTHER_AXIS, OVER_AXES, rows_op

OP = rows_op(
    reference.argmax,
    [OVER_AXES[0], Space([CUBE], {"dim": (1,)})],
    candidates,
    lambda attrs: 1,
    shapes.VOCABULARY,
    integer_values=integers.candidates,
    of_integers={"spaces": BOTH_AXES},
    further=FURTHER_AXIS,
    forms=forms_in("reductions", "graph", "te", pytorch="torch"),
    nodes=["ArgMax"],
    opsets=(9, 12),
)
