import reference
from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs.classes import FURTHER_SHAPES, fewer_classes, indexed_inputs, smoothed_axes
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.classes import OR_PROBABILITIES

REDUCED: tuple[Shapes, ...] = (
    {"grad_output": (), "input": (2, 3), "target": (2,)},
    {"grad_output": (), "input": (2, 3), "target": (2,), "weight": (3,)},
)
# Tracing ties an axis to the fixed number of classes if the example gives both one size.
UNREDUCED: Shapes = {
    "grad_output": (2, 4, 5),
    "input": (2, 7, 4, 5),
    "target": (2, 4, 5),
    "weight": (7,),
}

OP = Op(
    reference.cross_entropy_grad,
    inputs={"grad_output": Input("n ..."), **OR_PROBABILITIES},
    spaces=[
        Space(
            REDUCED,
            {
                "reduction": ("mean", "sum"),
                "ignore_index": (-100, 1),
                "label_smoothing": (0.0, 0.1),
            },
        ),
        Space([UNREDUCED], {"reduction": ("none",), "label_smoothing": (0.0, 1.0)}),
        Space(
            [{"grad_output": (), "input": (2, 7), "target": (2, 7), "weight": (7,)}],
            {"label_smoothing": (0.1,)},
        ),
    ],
    draw=indexed_inputs,
    forms=forms_in("classes", "pytorch", "te"),
    gradient_of="input",
    reduction=AS_A_LOSS,
    opsets=(13,),
    continuous={"label_smoothing": (0.0, 1.0)},
    fixed_axes=smoothed_axes,
    smaller=fewer_classes,
    further=[
        Space(
            [{"grad_output": (), **shapes} for shapes in FURTHER_SHAPES],
            {
                "reduction": ("mean", "sum"),
                "ignore_index": (0, 255),
                "label_smoothing": (0.0, 0.25),
            },
        ),
        Space(
            [{"grad_output": shapes["target"], **shapes} for shapes in FURTHER_SHAPES[::2]],
            {"reduction": ("none",), "ignore_index": (0, -1), "label_smoothing": (0.0, 0.1)},
        ),
    ],
)
