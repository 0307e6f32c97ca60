import numpy as np

import reference
from conformance.core.op import Input, Op
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.quantized import codes, conversions, grid_for
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    conversions.settle_sizes(draw)
    scale, zero = conversions.scales(draw), conversions.zero_points(draw, "zero_point")
    if draw.is_extreme("input") and not draw.one_in(3):
        x = draw.reals("input", (*regimes.EVERYTHING, regimes.infinite))
    else:
        steps = _places(draw) - conversions.for_each_element(draw, zero)
        x = steps * conversions.for_each_element(draw, scale)
    return {"input": x, "scale": scale, "zero_point": zero}


def _places(draw: Draw) -> Array:
    """Where on the line of the codes each element is to land."""
    grid, shape, rng = grid_for(draw, "zero_point"), draw.shape("input"), draw.rng
    near = codes(draw, shape, grid)
    exponents = np.frexp(np.maximum(np.abs(near), grid.smallest_normal))[1]
    spacing = 1 if grid.is_whole else 2.0 ** (exponents - grid.digits)
    style = draw.choice(("between", "ties", "ties", "near ties", "beyond"))
    if style == "between":
        draw.note("ordinary values")
        return near + spacing * rng.uniform(-0.7, 0.7, shape)
    if style == "beyond":  # Up to where a conversion to 16, 32 or 64 bits would overflow.
        draw.note("saturation bands")
        past = 2 ** rng.uniform(-2, draw.choice((6, 18, 36, 70)), shape)
        return np.where(rng.random(shape) < 0.5, grid.most + past, grid.least - past)
    draw.note("ties and exact values")
    ties = near + spacing * rng.choice([-0.5, 0.5], shape)
    nudge = 2 ** rng.uniform(-draw.format.digits, 6 - draw.format.digits, shape)
    return ties * (1 + nudge * rng.choice([-1, 1], shape) * (style == "near ties"))


OP = Op(
    reference.quantize_linear,
    inputs={
        "input": Input(),
        "scale": Input(constant=True),
        "zero_point": Input(dtypes=conversions.HOLDERS, constant=True),
    },
    spaces=conversions.spaces(saturate=(True, False)),
    draw=_draw,
    forms=forms_in("quantized", "pytorch", "graph", "te"),
    opsets=conversions.OPSETS,
    dtypes=conversions.REALS,
    renamed_axes=conversions.parameters_axes,
    smaller=conversions.one_block,
    further=conversions.FURTHER,
    nodes=["QuantizeLinear"],
)
