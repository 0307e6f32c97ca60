import reference
from conformance.core.op import Op, Space
from conformance.inputs import boxes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.detection import SCORED
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    corners = boxes.boxes(draw, draw.attrs["center_point_box"], draw.attrs["offset"])
    return {"boxes": corners, "scores": boxes.scores(draw)}


OP = Op(
    reference.nms,
    inputs=SCORED,
    spaces=[
        Space(
            [{"boxes": (3, 4), "scores": (3,)}],
            {
                "iou_threshold": (0.5, 0.0, 0.7, 1.0),
                "offset": (0, 1),
                "center_point_box": (False, True),
                "score_threshold": (None, 0.0, 0.3, -0.5),
                "max_output_boxes": (0, 1, 3, -1),
            },
        )
    ],
    draw=_draw,
    forms=forms_in("detection", "pytorch", "graph", "te"),
    # The node arrives at 10, the TorchScript exporter's translation at 11.
    opsets=(10, 11),
    continuous={"iou_threshold": (0.0, 1.0), "score_threshold": (-0.2, 0.9)},
    further=[
        Space(
            [{"boxes": (3, 4), "scores": (3,)}],
            {
                "iou_threshold": (0.45, 0.3, 0.25),
                "center_point_box": (False, True),
                "offset": (0, 1),
                "score_threshold": (None, 0.05),
                "max_output_boxes": (100, 2, 2**31),
            },
        )
    ],
    longest={"n": 1103},
    nodes=["NonMaxSuppression"],
)
