import reference
from conformance.core.op import Space
from conformance.inputs import regimes
from conformance.inputs.operands import SUMMED, terms
from conformance.ops import forms_in
from conformance.ops.reductions import CUBE, FURTHER_AXES, MATRIX, OVER_AXES, rows_op

OP = rows_op(
    reference.var,
    [
        *OVER_AXES,
        Space([MATRIX], {"dim": (0,), "correction": (0, 2.5)}),
        # With static shapes, that is the number of rows.
        Space([MATRIX], {"dim": (0,), "correction": (3,)}, dtypes=("float32",)),
    ],
    lambda draw: terms(draw, "input", (*SUMMED, regimes.squares_near_largest)),
    further=[*FURTHER_AXES, Space([CUBE], {"dim": (1,), "correction": (-1, 0.5, 3)})],
    forms=forms_in("reductions", pytorch="torch"),
    opsets=(9,),
)
