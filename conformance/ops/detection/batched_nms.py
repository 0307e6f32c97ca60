import numpy as np

import reference
from conformance.core.dtypes import INDICES
from conformance.core.op import Input, Op, Space
from conformance.inputs import boxes, regimes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.detection import SCORED
from reference.numerics import Array

_CLASSES = (
    *((0, 1), (0, 1, 2), (0,), (3, 79, 90), (-1, 0, 1), (0, 1203, 21_841)),
    *((2**24, 2**24 + 1), (1, 257, 65_537)),  # A narrow type takes these for one class.
)


def _draw(draw: Draw) -> dict[str, Array]:
    if "n" not in draw.sizes and draw.one_in(96):
        draw.size("n", (1001,))  # Past 1,000 boxes torchvision takes one class at a time.
        draw.note("long inputs")
    corners = boxes.boxes(draw)
    idxs = regimes.pick(draw.rng, np.array(draw.choice(_CLASSES)), len(corners))
    place = draw.choice(("positive", "as drawn", "positive", "as drawn", "negative"))
    if corners.size and place == "positive":
        corners = np.minimum(corners - min(corners.min(), 0), draw.format.largest)
    elif corners.size and place == "negative":
        # With a largest coordinate near −1, a shift by class in steps of it plus 1 moves nothing.
        draw.note("negative coordinates")
        corners = np.maximum(corners - corners.max() - draw.choice((1, 0, 2)), -draw.format.largest)
    return {"boxes": corners, "scores": boxes.scores(draw), "idxs": idxs}


OP = Op(
    reference.batched_nms,
    inputs={**SCORED, "idxs": Input("n", INDICES, may_be_empty=True)},
    spaces=[
        Space(
            [{"boxes": (3, 4), "scores": (3,), "idxs": (3,)}],
            {"iou_threshold": (0.5, 0.0)},
            index_dtypes=("int64", "int32"),
        )
    ],
    draw=_draw,
    forms=forms_in("detection", "te", pytorch="torchvision.ops"),
    opsets=(11,),
    continuous={"iou_threshold": (0.0, 1.0)},
    further=[
        Space(
            [{"boxes": (3, 4), "scores": (3,), "idxs": (3,)}], {"iou_threshold": (0.45, 0.75, 1.0)}
        )
    ],
    longest={"n": 2100},
)
