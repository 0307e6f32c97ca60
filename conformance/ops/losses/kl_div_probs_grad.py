import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs.backward import unreduced, with_grad_output
from conformance.inputs.distances import probability_inputs
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS
from conformance.ops import forms_in
from conformance.ops.losses import PAIR

OP = Op(
    reference.kl_div_probs_grad,
    inputs={"grad_output": Input(), **PAIR},
    spaces=[Space(unreduced(PAIRS[:1]))],
    draw=with_grad_output(probability_inputs),
    forms=forms_in("losses", "pytorch", "te"),
    gradient_of="input",
    # Equal takes floats from 11.
    opsets=(11,),
    further=[Space(unreduced([*PAIRS[1:], *FURTHER_PAIRS]))],
)
