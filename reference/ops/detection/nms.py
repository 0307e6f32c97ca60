from numpy.typing import ArrayLike

from reference.numerics import ByHand, Discrete, Precision, domain
from reference.shared.boxes import Boxes
from reference.shared.suppression import Suppression


@ByHand
def nms(
    p: Precision,
    boxes: ArrayLike,
    scores: ArrayLike,
    *,
    iou_threshold: float,
    offset: int = 0,
    center_point_box: bool = False,
    score_threshold: float | None = None,
    max_output_boxes: int = 0,
) -> Discrete:
    """The int64 indices, by falling score, that greedy suppression keeps. A box goes when its IoU
    with a kept one is above `iou_threshold`. `offset` is added to each width and height. Only scores
    above `score_threshold` take part, and a limit of 0 or less keeps all.

    Domain: finite boxes `x1,y1,x2,y2`, or `cx,cy,w,h` with `center_point_box`. They may have no
    area (an IoU of 0/0 is 0) but no reversed corners. Scores have any sign and are not NaN.

    Bound: any result that greedy selection gives for some order of tied scores. An IoU within 16
    roundings of the threshold may go either way. Where the areas are exact that slack is two
    roundings, and none if the IoU is then exactly the threshold.

    Conventions: torchvision has only `iou_threshold`; `offset` is mmcv's, and the other attributes
    are ONNX's. ONNX orders corners y first, takes them reversed too, and keeps nothing under a limit
    of 0. TOPI takes a score of 0 or less to mean that there is no box.
    """
    centred = domain.flag("center_point_box", center_point_box)
    corners = Boxes.read(p, boxes, centred, domain.one_of("offset", offset, 0, 1))
    problem = Suppression.read(p, corners, scores, iou_threshold, score_threshold, max_output_boxes)
    return problem.answer()
