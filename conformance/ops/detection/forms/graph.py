from typing import Any

from conformance.core.outcome import Declined
from conformance.ops.forms.onnx_builder import Value

# To ONNX a limit of 0 keeps nothing. TVM allocates for the limit, so it cannot be the largest integer.
_NO_LIMIT = 65_536


def roi_align(
    input: Value,
    rois: Value,
    *,
    output_size: tuple[int, int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str,
) -> Value:
    g = input.graph
    if aligned and g.opset < 16:
        raise Declined("ONNX's RoiAlign has no half-pixel shift before opset 16")
    shift = "half_pixel" if aligned else "output_half_pixel"
    return g.node(
        "RoiAlign",
        input,
        g.take(rois, [1, 2, 3, 4], axis=1),
        g.cast(g.take(rois, 0, axis=1), "int64"),
        mode=mode,
        output_height=output_size[0],
        output_width=output_size[1],
        sampling_ratio=max(sampling_ratio, 0),
        spatial_scale=float(spatial_scale),
        coordinate_transformation_mode=shift if g.opset >= 16 else None,
    )


def nms(
    boxes: Value,
    scores: Value,
    *,
    iou_threshold: float,
    offset: int,
    center_point_box: bool,
    score_threshold: float | None,
    max_output_boxes: int,
) -> Value:
    g = boxes.graph
    if offset:
        # Centre boxes all move by half a pixel too, which changes no IoU.
        boxes = g.node("Add", boxes, g.constant([0, 0, offset, offset], boxes.dtype))
    selected = g.node(
        "NonMaxSuppression",
        g.unsqueeze(boxes, [0]),
        g.unsqueeze(scores, [0, 1]),
        g.constant([max_output_boxes if max_output_boxes > 0 else _NO_LIMIT]),
        g.constant([iou_threshold], "float32"),
        None if score_threshold is None else g.constant([score_threshold], "float32"),
        center_point_box=int(center_point_box),
    )
    return g.take(selected, 2, axis=1)


def nms_filter(boxes: Value, scores: Value, **attributes: Any) -> Value:
    g = boxes.graph
    kept = nms(boxes, scores, offset=0, center_point_box=True, **attributes)
    zeros = g.node("Expand", g.constant([0], scores.dtype), g.node("Shape", scores))
    return g.node("ScatterElements", zeros, kept, g.node("Gather", scores, kept))
