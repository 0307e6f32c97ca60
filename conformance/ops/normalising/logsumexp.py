import reference
from conformance.core.op import Space
from conformance.inputs import shapes
from conformance.ops import forms_in
from conformance.ops.normalising import masked_logits
from conformance.ops.reductions import FURTHER_AXES, MATRIX, OVER_AXES, rows_op

OP = rows_op(
    reference.logsumexp,
    [Space([MATRIX], {"dim": (-1, 0), "keepdim": (False, True)}), OVER_AXES[1]],
    masked_logits,
    lengths=shapes.VOCABULARY,
    further=FURTHER_AXES,
    forms=forms_in("normalising", "graph", pytorch="torch"),
    nodes=["ReduceLogSumExp"],
    opsets=(9,),
)
