from typing import Any

from tvm import te, tirx, topi

from conformance.ops.forms.te_expressions import Expr, Prefix, Tensor, number, wide, wide_type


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


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, *, iou_threshold: float) -> Prefix:
    """TOPI's NMS holds classes and scores as floats, and takes negative ones to mean "no box".
    So it is given their ranks.
    """
    count, dtype = scores.shape[0], wide_type(scores)
    classes = _ranks(idxs)
    ranks = _ranks(te.compute((count,), lambda box: wide(scores, (box,))))

    def row(_: Expr, box: Expr, column: Expr) -> Expr:
        rank = tirx.Select(column == 0, classes[box], ranks[box]).astype(dtype)
        return tirx.Select(column < 2, rank, wide(boxes, (box, te.max(column - 2, 0))))

    kept, found = topi.vision.non_max_suppression(
        te.compute((1, count, 6), row),
        te.compute((1,), lambda _: count.astype("int32")),
        te.compute((1, count), lambda _, box: box.astype("int32")),
        iou_threshold=iou_threshold,
    )
    return Prefix(te.compute((count,), lambda at: kept[0, at].astype("int64")), found)


def nms_filter(boxes: Tensor, scores: Tensor, **attributes: Any) -> Tensor:
    kept = nms(boxes, scores, offset=0, center_point_box=True, **attributes)

    def mentions(box: Expr) -> Expr:
        at = te.reduce_axis((0, scores.shape[0]))
        names_it = tirx.all(at.var < kept.length[0, 0], kept.values[at.var] == box)
        return te.sum(names_it.astype("int32"), axis=at)

    found = te.compute(scores.shape, mentions)
    return te.compute(
        scores.shape, lambda box: tirx.Select(found[box] > 0, scores[box], number(0, scores))
    )


def _ranks(values: Tensor) -> Tensor:
    """For each value, how many are no larger."""

    def rank(at: Expr) -> Expr:
        other = te.reduce_axis((0, values.shape[0]))
        return te.sum((values[other.var] <= values[at]).astype("int32"), axis=other)

    return te.compute(values.shape, rank)
