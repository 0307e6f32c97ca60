import reference
from conformance.core.op import Op, Shapes, Space
from conformance.inputs.classes import (
    FURTHER_SHAPES,
    UNBATCHED,
    fewer_classes,
    indexed_inputs,
    smoothed_axes,
)
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.classes import OR_PROBABILITIES

SHAPES: tuple[Shapes, ...] = (
    {"input": (2, 37), "target": (2,)},
    {"input": (2, 3), "target": (2,), "weight": (3,)},
    {"input": (2, 3, 4, 5), "target": (2, 4, 5), "weight": (3,)},
)

OP = Op(
    reference.cross_entropy,
    inputs=OR_PROBABILITIES,
    spaces=[
        Space(
            SHAPES,
            {
                "reduction": ("mean", "none", "sum"),
                "ignore_index": (-100, 1, 255),
                "label_smoothing": (0.0, 0.1),
            },
        ),
        Space([UNBATCHED]),
        Space([{"input": (2, 3), "target": (2, 3)}]),
        Space(
            [{"input": (2, 7, 4), "target": (2, 7, 4), "weight": (7,)}],
            {"reduction": ("none", "sum"), "label_smoothing": (0.1,)},
            dtypes=["float32"],
        ),
    ],
    draw=indexed_inputs,
    forms=forms_in("classes", "graph", "te", pytorch="torch.nn.functional"),
    reduction=AS_A_LOSS,
    # LogSoftmax, in the node's definition, stops flattening its input at 13.
    opsets=(12, 13),
    continuous={"label_smoothing": (0.0, 1.0)},
    fixed_axes=smoothed_axes,
    smaller=fewer_classes,
    further=[
        Space(
            FURTHER_SHAPES,
            {
                "reduction": ("mean", "none", "sum"),
                "ignore_index": (0, -1),
                "label_smoothing": (0.0, 0.25, 1.0),
            },
        )
    ],
    nodes=["SoftmaxCrossEntropyLoss"],
)
