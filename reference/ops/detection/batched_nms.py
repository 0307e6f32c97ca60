from dataclasses import replace

from numpy.typing import ArrayLike

from reference.numerics import ByHand, Discrete, Precision, domain
from reference.shared.boxes import Boxes
from reference.shared.suppression import Suppression


@ByHand
def batched_nms(
    p: Precision, boxes: ArrayLike, scores: ArrayLike, idxs: ArrayLike, *, iou_threshold: float
) -> Discrete:
    """`nms` in which boxes of different classes never suppress each other. `idxs` holds each box's
    class. The int64 indices come by falling score, over all classes.

    Domain: finite boxes `x1,y1,x2,y2` of any sign. They may have no area but no reversed corners.
    Scores are not NaN. Classes are any integers.

    Bound: that of `nms`, on the boxes as given. Moving a class's boxes away from the others rounds
    their corners, and nothing is allowed for that.

    Conventions: torchvision documents its op only for coordinates that are not negative.
    """
    problem = Suppression.read(p, Boxes.read(p, boxes), scores, iou_threshold)
    classes = domain.integers("idxs", idxs)
    domain.has_shape("idxs", classes, problem.scores.shape)
    return replace(problem, classes=classes).answer()
