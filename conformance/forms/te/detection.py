from tvm import te, tirx, topi

from conformance.forms.te import vision
from conformance.forms.te._expressions import Expr, Prefix, Tensor, number, wide, wide_type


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


def nms_filter(
    boxes: Tensor,
    scores: Tensor,
    *,
    iou_threshold: float,
    score_threshold: float | None,
    max_output_boxes: int,
) -> Tensor:
    kept = vision.nms(
        boxes,
        scores,
        iou_threshold=iou_threshold,
        offset=0,
        center_point_box=True,
        score_threshold=score_threshold,
        max_output_boxes=max_output_boxes,
    )

    def mentions(box: Expr) -> Expr:
        at = te.reduce_axis((0, scores.shape[0]))
        names_it = tirx.all(at.var < kept.count[0, 0], kept.values[at.var] == box)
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
