import reference
from conformance.core.op import Op, Space
from conformance.inputs import boxes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.detection import SCORED
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    return {"boxes": boxes.boxes(draw, centred=True), "scores": boxes.scores(draw)}


OP = Op(
    reference.nms_filter,
    inputs=SCORED,
    spaces=[
        Space(
            [{"boxes": (3, 4), "scores": (3,)}],
            {
                "iou_threshold": (0.5, 0.0),
                "score_threshold": (None, 0.3, -0.5),
                "max_output_boxes": (0, 3),
            },
        )
    ],
    draw=_draw,
    forms=forms_in("detection", "pytorch", "graph", "te"),
    opsets=(11,),
    continuous={"iou_threshold": (0.0, 1.0), "score_threshold": (-0.2, 0.9)},
    further=[
        Space(
            [{"boxes": (3, 4), "scores": (3,)}],
            {
                "iou_threshold": (0.45, 0.75, 1.0),
                "score_threshold": (None, 0.0),
                "max_output_boxes": (100, 1, -1),
            },
        )
    ],
    longest={"n": 1103},
)
