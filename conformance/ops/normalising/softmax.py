import reference
from conformance.inputs import shapes
from conformance.ops import forms_in
from conformance.ops.normalising import masked_logits
from conformance.ops.reductions import ALONG_AN_AXIS, FURTHER_AXIS, rows_op

OP = rows_op(
    reference.softmax,
    ALONG_AN_AXIS,
    masked_logits,
    lengths=shapes.VOCABULARY,
    further=FURTHER_AXIS,
    forms=forms_in("normalising", "graph", "te", pytorch="torch.nn.functional"),
    nodes=["Softmax"],
    opsets=(9, 12, 13),
)
