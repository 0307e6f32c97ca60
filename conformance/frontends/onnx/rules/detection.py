"""RoiAlign, MaxRoiPool and NonMaxSuppression."""

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from reference.numerics import Array, Discrete, domain
from reference.numerics.tracked import Tracked, joined
from reference.uncatalogued.detection import max_roi_pool, roi_align_by_maximum


def _roi_align(node: Node) -> OpCall:
    """It has no half-pixel shift below opset 16."""
    attrs, images = node.attrs, Tracked.exact(node.p, node[2][:, None])
    is_mean = domain.one_of("mode", attrs["mode"], "avg", "max") == "avg"
    return call(
        reference.roi_align if is_mean else roi_align_by_maximum,
        node[0],
        joined((images, node[1]), np.hstack),
        output_size=(attrs["output_height"], attrs["output_width"]),
        spatial_scale=attrs["spatial_scale"],
        sampling_ratio=attrs["sampling_ratio"],
        aligned=attrs.get("coordinate_transformation_mode") == "half_pixel",
    )


def _suppression(node: Node) -> Discrete:
    """Rows of image, class and box. Each class of each image is an `nms` of its own."""
    boxes, scores, centred = node[0], node[1], bool(node.attrs["center_point_box"])
    limit, overlap, least = (np.ravel(node.plain(at))[0] for at in (2, 3, 4))
    if not centred:  # Any two opposite corners will do.
        corners = boxes.value.reshape(*boxes.shape[:2], 2, 2)
        boxes = boxes.but(value=np.sort(corners, 2).reshape(boxes.shape))
    attrs = {"iou_threshold": overlap or 0, "score_threshold": least, "center_point_box": centred}
    kept: dict[tuple[int, ...], Discrete] = {
        at: node.step(reference.nms, boxes[at[0]], scores[at], max_output_boxes=limit, **attrs)
        for at in np.ndindex(scores.shape[:2])
        if limit and limit > 0
    }

    def objection(rows: Array) -> str | None:
        if rows.shape[1] != 3 or not kept.keys() >= {*map(tuple, rows[:, :2].tolist())}:
            return "a row names no image and class that keeps a box"
        own = (each.objection(rows[(rows[:, :2] == at).all(1), 2]) for at, each in kept.items())
        return next(filter(None, own), None)

    rows = [(*at, box) for at, each in kept.items() for box in each.value]
    return Discrete(np.array(rows, np.int64).reshape(-1, 3), objection)


RULES: dict[str, Rule] = {
    "RoiAlign": _roi_align,
    "NonMaxSuppression": _suppression,
    "MaxRoiPool": lambda node: max_roi_pool(
        node[0], node[1], node.attrs["pooled_shape"], node.attrs["spatial_scale"]
    ),
}
