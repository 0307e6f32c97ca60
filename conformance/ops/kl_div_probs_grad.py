from conformance.inputs.backward import unreduced, with_grad_output
from conformance.inputs.distances import probability_inputs
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS
from conformance.spec import Input, Op, Space

OP = Op(
    name="kl_div_probs_grad",
    inputs={"grad_output": Input(), "input": Input(), "target": Input()},
    spaces=[Space(unreduced(PAIRS[:1]))],
    draw=with_grad_output(probability_inputs),
    # Equal takes floats from 11.
    opsets=(11,),
    further=[Space(unreduced([*PAIRS[1:], *FURTHER_PAIRS]))],
)
