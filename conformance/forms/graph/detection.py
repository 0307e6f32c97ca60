from conformance.forms.graph import vision
from conformance.forms.graph._builder import Value


def nms_filter(
    boxes: Value,
    scores: Value,
    *,
    iou_threshold: float,
    score_threshold: float | None,
    max_output_boxes: int,
) -> Value:
    g = boxes.graph
    kept = vision.nms(
        boxes,
        scores,
        iou_threshold=iou_threshold,
        offset=0,
        center_point_box=True,
        score_threshold=score_threshold,
        max_output_boxes=max_output_boxes,
    )
    zeros = g.node("Expand", g.constant([0], scores.dtype), g.node("Shape", scores))
    return g.node("ScatterElements", zeros, kept, g.node("Gather", scores, kept))
