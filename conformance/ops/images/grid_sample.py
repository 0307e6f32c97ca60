import numpy as np

import reference
from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs import regimes, shapes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.images import LONGEST, choice
from reference.numerics import Array

_PLANE: Shapes = {"input": (2, 3, 4, 5), "grid": (2, 6, 7, 2)}
_VOLUME: Shapes = {"input": (2, 3, 4, 5, 6), "grid": (2, 7, 8, 9, 3)}
_PADDING = ("zeros", "border", "reflection")


def _draw(draw: Draw) -> dict[str, Array]:
    for axis in draw.axes("grid")[1:]:
        draw.size(axis, (2, 1, 3))
    shapes.images(draw, [1] * (len(draw.every_axis("input")) - 2), 3)
    return {"input": draw.reals("input"), "grid": _points(draw)}


def _points(draw: Draw) -> Array:
    shape, sizes = draw.shape("grid"), np.array(draw.shape("input")[:1:-1])
    style = draw.choice(("inside", "around", "around", "on pixels", "on pixels", "far away"))
    if style == "on pixels":
        draw.note("exact boundaries")  # The centres and the edges of pixels.
        span = np.maximum(sizes - bool(draw.attrs["align_corners"]), 1)
        return draw.rng.integers(-3, 2 * sizes + 4, shape) / span - 1
    if style == "far away" and draw.is_extreme("grid"):
        return draw.reals("grid", regimes.FINITE)
    if style == "far away" and draw.choice((False, True)):  # As after a division by a depth near 0.
        farthest = 4 if draw.variant.dtype == "float16" else 18
        return draw.rng.uniform(-1, 1, shape) * 10 ** draw.rng.uniform(0, farthest, shape)
    return draw.rng.uniform(-1, 1, shape) * {"inside": 1, "around": 1.5, "far away": 7}[style]


OP = Op(
    reference.grid_sample,
    inputs={
        "input": Input("N C H W | N C D H W"),
        "grid": Input("N h w 2 | N d h w 3", label=True),
    },
    spaces=[
        choice(_PLANE, only=(), align_corners=False),
        Space(
            [_PLANE],
            {
                "mode": ("bilinear", "nearest", "bicubic"),
                "padding_mode": _PADDING,
                "align_corners": (False, True),
            },
            dtypes=["float32"],
        ),
        choice(_VOLUME, padding_mode="reflection", align_corners=True),
    ],
    draw=_draw,
    forms=forms_in("images", "graph", "te", pytorch="torch.nn.functional"),
    # It arrives at 16, and at 20 renames its modes and takes volumes.
    opsets=(16, 20),
    further=[
        Space(
            [_VOLUME],
            {
                "mode": ("bilinear", "nearest"),
                "padding_mode": _PADDING,
                "align_corners": (False, True),
            },
        )
    ],
    longest=LONGEST | {"d": 64, "h": 64, "w": 131},
    aten=["grid_sample"],
    nodes=["GridSample"],
)
