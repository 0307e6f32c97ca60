import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs.backward import scalar, unreduced, with_grad_output
from conformance.inputs.losses import bce_inputs
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.losses import bce_with_logits

_PLAIN, _WEIGHTED, _PER_CLASS, _BOTH, *_ = bce_with_logits.SHAPES

OP = Op(
    reference.bce_with_logits_grad,
    inputs={"grad_output": Input(), **bce_with_logits.OP.inputs},
    spaces=[
        Space(unreduced([_PER_CLASS, _WEIGHTED]), {"reduction": ("none",)}),
        Space(scalar([_PLAIN, _BOTH]), {"reduction": ("mean", "sum")}),
    ],
    draw=with_grad_output(bce_inputs),
    forms=forms_in("losses", "pytorch", "te"),
    gradient_of="input",
    reduction=AS_A_LOSS,
    opsets=(9,),
    further=[
        Space(unreduced([_PLAIN, _BOTH]), {"reduction": ("none",)}),
        Space(
            scalar([_PER_CLASS, *bce_with_logits.FURTHER_SHAPES[:2]]),
            {"reduction": ("mean", "sum")},
        ),
    ],
)
