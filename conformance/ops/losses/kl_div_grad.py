import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs.backward import scalar, unreduced, with_grad_output
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS, SHARED_TARGETS, kl_inputs
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.losses import PAIR

OP = Op(
    reference.kl_div_grad,
    inputs={"grad_output": Input(), **PAIR},
    spaces=[
        Space(unreduced(PAIRS[2:3]), {"reduction": ("none",), "log_target": (False, True)}),
        Space(
            scalar(PAIRS[:2]),
            {"reduction": ("mean", "sum", "batchmean"), "log_target": (False, True)},
        ),
        Space(scalar(SHARED_TARGETS[:1]), dtypes=["float32"]),
    ],
    draw=with_grad_output(kl_inputs),
    forms=forms_in("losses", "pytorch", "te"),
    gradient_of="input",
    reduction=AS_A_LOSS,
    opsets=(9,),
    further=[
        Space(unreduced(PAIRS[:2]), {"reduction": ("none",)}),
        Space(
            scalar(FURTHER_PAIRS), {"reduction": ("batchmean", "mean"), "log_target": (False, True)}
        ),
    ],
)
