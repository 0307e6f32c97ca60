import numpy as np

import reference
from conformance.core.dtypes import CODES
from conformance.core.op import Input, Op, Space
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    axes, ends = draw.axes("input"), np.iinfo(draw.variant.dtype)
    if not draw.long(axes, reduced=False):
        draw.spread(axes)
    shape, middle = draw.shape("input"), draw.attrs["zero_point"]
    codes = draw.rng.integers(ends.min, ends.max + 1, shape)
    style = draw.choice(("any", "near the zero point", "ends"))
    if style == "near the zero point":
        draw.note("ties and exact values")
        codes = np.clip(middle + draw.rng.integers(-3, 4, shape), ends.min, ends.max)
    elif style == "ends" and codes.size:
        draw.note("saturation bands")
        regimes.planted(draw.rng, codes.reshape(-1), [ends.min, ends.max, middle], 0.3)
    return {"input": codes}


_SHAPES = [{"input": (2, 3)}]
_SCALES = (0.1, 1 / 64, 3.0)
# An output scale of 1 makes sigmoid(0) an exact tie, and a tiny one resolves the lower tail.
_OUTPUT_SCALES = (1 / 256, 1.0, 1e-7)

OP = Op(
    reference.quantized_sigmoid,
    inputs={"input": Input()},
    spaces=[
        Space(
            _SHAPES,
            {
                "scale": _SCALES,
                "zero_point": zero_points,
                "output_scale": _OUTPUT_SCALES,
                "output_zero_point": output_zero_points,
            },
            dtypes=(dtype,),
        )
        for dtype, zero_points, output_zero_points in (
            ("uint8", (128, 0, 255), (0, 3)),
            ("int8", (0, -128, 127), (-128, 0, -3)),
        )
    ],
    draw=_draw,
    forms=forms_in("elementwise", "graph", "te", pytorch=f"{__package__}.forms.pytorch_quantized"),
    opsets=(10, 13),
    dtypes=CODES,
    continuous={"scale": (1e-3, 1.0), "output_scale": (1e-3, 0.1)},
    exhaustive=True,
    further=[
        Space(
            [{"input": (2,)}, {"input": (2, 3, 4, 5)}],
            {
                "scale": (0.0371, 0.004),
                "zero_point": (57, 101),
                "output_scale": (1 / 255, 1 / 128, 0.013),
                "output_zero_point": (0, 100),
            },
        )
    ],
)
