import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.quantized import codes, conversions, grid_for
from reference.numerics import Array

_HOLDERS = (*conversions.HOLDERS, "int32")  # A quantized layer's bias is int32.


def _draw(draw: Draw) -> dict[str, Array]:
    conversions.settle_sizes(draw)
    any_real = draw.is_extreme("scale") and draw.one_in(2)
    return {
        "input": codes(draw, draw.shape("input"), grid_for(draw, "input")),
        "scale": draw.reals("scale", regimes.NOT_NAN) if any_real else conversions.scales(draw),
        "zero_point": conversions.zero_points(draw, "input"),
    }


OP = Op(
    reference.dequantize_linear,
    inputs={
        "input": Input(dtypes=_HOLDERS),
        "scale": Input(constant=True),
        "zero_point": Input(dtypes=_HOLDERS, constant=True),
    },
    spaces=[
        *conversions.spaces(),
        Space([{"input": (2, 3), "scale": ()}], index_dtypes=["int8", "int32"]),
    ],
    draw=_draw,
    forms=forms_in("quantized", "pytorch", "graph", "te"),
    opsets=conversions.OPSETS,
    dtypes=conversions.REALS,
    main="scale",
    renamed_axes=conversions.parameters_axes,
    smaller=conversions.one_block,
    further=conversions.FURTHER,
    nodes=["DequantizeLinear"],
)
