from conformance.inputs.backward import scalar, unreduced, with_grad_output
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS, kl_inputs
from conformance.spec import Input, Op, Space

OP = Op(
    name="kl_div_grad",
    inputs={"grad_output": Input(), "input": Input(), "target": Input()},
    spaces=[
        Space(unreduced(PAIRS[2:3]), {"reduction": ("none",), "log_target": (False, True)}),
        Space(
            scalar(PAIRS[:2]),
            {"reduction": ("mean", "sum", "batchmean"), "log_target": (False, True)},
        ),
    ],
    draw=with_grad_output(kl_inputs),
    opsets=(9,),
    further=[
        Space(unreduced(PAIRS[:2]), {"reduction": ("none",)}),
        Space(
            scalar(FURTHER_PAIRS), {"reduction": ("batchmean", "mean"), "log_target": (False, True)}
        ),
    ],
)
