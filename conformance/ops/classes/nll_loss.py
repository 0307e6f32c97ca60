import reference
from conformance.core.op import Op, Shapes, Space
from conformance.inputs.classes import FURTHER_SHAPES, UNBATCHED, fewer_classes, indexed_inputs
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.classes import INPUTS

SHAPES: tuple[Shapes, ...] = (
    {"input": (2, 3), "target": (2,)},
    {"input": (2, 3), "target": (2,), "weight": (3,)},
    {"input": (2, 3, 4), "target": (2, 4), "weight": (3,)},
)

OP = Op(
    reference.nll_loss,
    inputs=INPUTS,
    spaces=[
        Space(SHAPES, {"reduction": ("mean", "none", "sum"), "ignore_index": (-100, 0, -1)}),
        Space([UNBATCHED]),
    ],
    draw=indexed_inputs,
    forms=forms_in("classes", "graph", "te", pytorch="torch.nn.functional"),
    reduction=AS_A_LOSS,
    opsets=(12,),
    smaller=fewer_classes,
    further=[
        Space(
            FURTHER_SHAPES, {"reduction": ("mean", "none", "sum"), "ignore_index": (2, 255, -100)}
        )
    ],
    nodes=["NegativeLogLikelihoodLoss"],
)
