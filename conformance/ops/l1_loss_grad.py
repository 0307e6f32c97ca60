from conformance.inputs.backward import unreduced, with_grad_output
from conformance.inputs.distances import l1_branches
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS
from conformance.spec import Input, Op, Space

OP = Op(
    name="l1_loss_grad",
    inputs={"grad_output": Input(), "input": Input(), "target": Input()},
    spaces=[Space(unreduced(PAIRS[:1]), {"tie": ("zero", "positive")})],
    draw=with_grad_output(l1_branches),
    opsets=(9,),
    further=[Space(unreduced([*PAIRS[1:], FURTHER_PAIRS[0]]), {"tie": ("zero", "positive")})],
)
