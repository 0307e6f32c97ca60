from conformance.inputs.classes import FURTHER_SHAPES, UNBATCHED, fewer_classes, indexed_inputs
from conformance.spec import Input, Op, Shapes, Space

SHAPES: tuple[Shapes, ...] = (
    {"input": (2, 3), "target": (2,)},
    {"input": (2, 3), "target": (2,), "weight": (3,)},
    {"input": (2, 3, 4), "target": (2, 4), "weight": (3,)},
)

OP = Op(
    name="nll_loss",
    inputs={
        "input": Input("c | n c ..."),
        "target": Input("n ...", index=True),
        "weight": Input("c"),
    },
    spaces=[
        Space(SHAPES, {"reduction": ("mean", "none", "sum"), "ignore_index": (-100, 0, -1)}),
        Space([UNBATCHED]),
    ],
    draw=indexed_inputs,
    opsets=(12,),
    smaller=fewer_classes,
    further=[
        Space(
            FURTHER_SHAPES, {"reduction": ("mean", "none", "sum"), "ignore_index": (2, 255, -100)}
        )
    ],
)
