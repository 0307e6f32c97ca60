import reference
from conformance.core.op import Op, Space
from conformance.inputs.distances import l1_inputs
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.losses import PAIR

OP = Op(
    reference.l1_loss,
    inputs=PAIR,
    spaces=[Space(PAIRS[1:3], {"reduction": ("mean", "none", "sum")})],
    draw=l1_inputs,
    forms=forms_in("losses", "te", pytorch="torch.nn.functional"),
    reduction=AS_A_LOSS,
    opsets=(9,),
    further=[Space([PAIRS[0], PAIRS[3], *FURTHER_PAIRS], {"reduction": ("mean", "none", "sum")})],
)
