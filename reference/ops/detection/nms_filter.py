from numpy.typing import ArrayLike

from reference.numerics import ByHand, Discrete, Precision
from reference.shared.best_boxes import KeptScores
from reference.shared.boxes import Boxes
from reference.shared.suppression import Suppression


@ByHand
def nms_filter(
    p: Precision,
    boxes: ArrayLike,
    scores: ArrayLike,
    *,
    iou_threshold: float,
    score_threshold: float | None = None,
    max_output_boxes: int = 0,
) -> Discrete:
    """The scores in their own shape, with 0 for each box that `nms` drops.

    Domain: finite boxes `cx,cy,w,h` with no negative size. Scores have any sign and are not NaN.

    Bound: any selection that `nms` accepts, with each kept score unchanged. A kept score of 0 looks
    like a dropped one, so a result conforms if some choice among those boxes explains it. A subnormal
    score may be ranked as 0.
    """
    corners = Boxes.read(p, boxes, centred=True)
    problem = Suppression.read(p, corners, scores, iou_threshold, score_threshold, max_output_boxes)
    return KeptScores(**vars(problem), shown=problem.scores).answer()
