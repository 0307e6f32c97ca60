import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs.backward import unreduced, with_grad_output
from conformance.inputs.distances import l1_branches
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS
from conformance.ops import forms_in
from conformance.ops.losses import PAIR

OP = Op(
    reference.l1_loss_grad,
    inputs={"grad_output": Input(), **PAIR},
    spaces=[Space(unreduced(PAIRS[:1]), {"tie": ("zero", "positive")})],
    draw=with_grad_output(l1_branches),
    forms=forms_in("losses", "pytorch", "te"),
    gradient_of="input",
    opsets=(9,),
    further=[Space(unreduced([*PAIRS[1:], FURTHER_PAIRS[0]]), {"tie": ("zero", "positive")})],
)
