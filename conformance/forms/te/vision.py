from tvm import te, tirx, topi

from conformance.forms.te._expressions import Expr, Prefix, Tensor, number, wide, wide_type


def roi_align(
    input: Tensor,
    rois: Tensor,
    *,
    output_size: tuple[int, int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str,
) -> Tensor:
    if aligned:
        # TOPI leaves the half-pixel shift to its caller, and it comes after the scaling.
        def shifted(box: Expr, column: Expr) -> Expr:
            value = wide(rois, (box, column))
            moved = value * number(spatial_scale, value) - number(0.5, value)
            return tirx.Select(column == 0, value, moved)

        return topi.vision.roi_align(
            input, te.compute(rois.shape, shifted), output_size, 1.0, mode, sampling_ratio, True
        )
    return topi.vision.roi_align(input, rois, output_size, spatial_scale, mode, sampling_ratio)


def nms(
    boxes: Tensor,
    scores: Tensor,
    *,
    iou_threshold: float,
    offset: int,
    center_point_box: bool,
    score_threshold: float | None,
    max_output_boxes: int,
) -> Prefix:
    corners = _corners(boxes, center_point_box, offset)
    return _suppressed(corners, scores, iou_threshold, score_threshold, max_output_boxes)


def _corners(boxes: Tensor, centred: bool = False, offset: int = 0) -> Tensor:
    def corner(box: Expr, column: Expr) -> Expr:
        first, second = wide(boxes, (box, column % 2)), wide(boxes, (box, column % 2 + 2))
        if centred:
            half = second * number(0.5, second)
            first, second = first - half, first + half
        return tirx.Select(column < 2, first, second + number(offset, second))

    return te.compute(boxes.shape, corner)


def _suppressed(
    corners: Tensor, scores: Tensor, iou_threshold: float, score_threshold: float | None, limit: int
) -> Prefix:
    """TOPI's NMS. It takes scores of 0 or less to mean "no box", so it is given each box's rank."""
    count, dtype = scores.shape[0], wide_type(scores)

    def rank(box: Expr) -> Expr:
        other = te.reduce_axis((0, count))
        below = wide(scores, (other.var,)) <= wide(scores, (box,))
        return te.sum(below.astype("int32"), axis=other)

    ranks = te.compute((count,), rank)

    def row(_: Expr, box: Expr, column: Expr) -> Expr:
        score = ranks[box].astype(dtype)
        if score_threshold is not None:
            takes_part = wide(scores, (box,)) > number(score_threshold, score)
            score = tirx.Select(takes_part, score, number(0, score))
        return tirx.Select(column == 0, score, corners[box, te.max(column - 1, 0)])

    kept, found = topi.vision.non_max_suppression(
        te.compute((1, count, 5), row),
        te.compute((1,), lambda _: count.astype("int32")),
        te.compute((1, count), lambda _, box: box.astype("int32")),
        max_output_size=limit,
        iou_threshold=iou_threshold,
        force_suppress=True,
        coord_start=1,
        score_index=0,
        id_index=-1,
    )
    return Prefix(te.compute((count,), lambda at: kept[0, at].astype("int64")), found)
