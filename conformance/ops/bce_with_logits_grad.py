from conformance.inputs.backward import scalar, unreduced, with_grad_output
from conformance.inputs.losses import bce_inputs
from conformance.ops import bce_with_logits
from conformance.spec import Input, Op, Space

_PLAIN, _WEIGHTED, _PER_CLASS, _BOTH, *_ = bce_with_logits.SHAPES

OP = Op(
    name="bce_with_logits_grad",
    inputs={"grad_output": Input(), **bce_with_logits.OP.inputs},
    spaces=[
        Space(unreduced([_PER_CLASS, _WEIGHTED]), {"reduction": ("none",)}),
        Space(scalar([_PLAIN, _BOTH]), {"reduction": ("mean", "sum")}),
    ],
    draw=with_grad_output(bce_inputs),
    opsets=(9,),
    further=[
        Space(unreduced([_PLAIN, _BOTH]), {"reduction": ("none",)}),
        Space(
            scalar([_PER_CLASS, *bce_with_logits.FURTHER_SHAPES[:2]]),
            {"reduction": ("mean", "sum")},
        ),
    ],
)
