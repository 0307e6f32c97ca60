import math

import reference
from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops import forms_in
from conformance.ops.forms.arguments import each
from conformance.ops.images import BATCH, LONGEST, choice
from reference.numerics import Array

_LINE: Shapes = {"input": (2, 3, 8)}
_VOLUME: Shapes = {"input": (2, 3, 4, 5, 6)}
_HALVES = ("float32", "float16")


def _draw(draw: Draw) -> dict[str, Array]:
    factors = each(draw.attrs["scale_factor"] or 1, len(draw.every_axis("input")) - 2)
    least = [math.ceil(1 / factor) for factor in factors]
    shapes.images(draw, least, 2 * max(least) + 1)
    return {"input": terms(draw, "input")}


OP = Op(
    reference.interpolate,
    inputs={"input": Input("N C W | N C H W | N C D H W")},
    spaces=[
        choice(only=(), scale_factor=2.0, mode="nearest"),
        choice(only=(), size=(5, 1), mode="bilinear"),
        choice(size=(7, 6), mode="nearest"),
        choice(scale_factor=(0.7, 1.7), mode="nearest-exact"),
        choice(only=_HALVES, scale_factor=(1.1, 2.5), mode="bilinear"),
        choice(scale_factor=1.5, mode="bilinear", align_corners=True),
        choice(scale_factor=0.6, mode="bilinear", recompute_scale_factor=True),
        choice(size=(3, 4), mode="bilinear", antialias=True),
        choice(only=("float32", "float64"), size=(9, 4), mode="bicubic"),
        choice(size=(4, 7), mode="bicubic", align_corners=True),
        choice(scale_factor=(0.4, 1.5), mode="bicubic", antialias=True),
        choice(size=(2, 3), mode="area"),
        choice(_LINE, scale_factor=0.7, mode="linear"),
        choice(_VOLUME, size=(3, 2, 5), mode="trilinear"),
        choice(_VOLUME, size=(3, 7, 2), mode="nearest"),
    ],
    draw=_draw,
    forms=forms_in("images", "graph", "te", pytorch="torch.nn.functional"),
    # Upsample gives way to Resize at 10, which gains its coordinate modes at 11 and antialias at 18.
    opsets=(9, 11),
    continuous={"scale_factor": (0.3, 3.0)},
    further=[
        Space(
            [BATCH],
            {
                "mode": ("bilinear", "bicubic"),
                "scale_factor": (0.3, 1.05, 4.0),
                "align_corners": (False, True),
                "antialias": (False, True),
            },
        ),
        Space(
            [_LINE, BATCH, _VOLUME],
            {"mode": ("nearest", "nearest-exact", "area"), "scale_factor": (0.5, 1.1, 2.3, 3.0)},
        ),
        Space([_LINE], {"mode": ["linear"], "size": (1, 11), "align_corners": (False, True)}),
        choice(_VOLUME, scale_factor=1.5, mode="trilinear", align_corners=True),
        choice(size=(5, 8), mode="lanczos", antialias=True),
    ],
    longest=LONGEST | {"W": 301},
    aten=["interpolate"],
    nodes=["Resize", "Upsample"],
)
