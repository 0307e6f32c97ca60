from typing import Any

import reference
from conformance.core.dtypes import CODES
from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.products import CONVOLVED, images_for_weight
from conformance.ops.quantized import all_codes
from reference.numerics import Array

_WEIGHTS = CODES[::-1]


def _draw(draw: Draw) -> dict[str, Array]:
    images_for_weight(draw)
    return all_codes(draw)


def _space(input: tuple[int, ...], weight: tuple[int, ...], zeros: Shapes, **attrs: Any) -> Space:
    example = {"input": input, "weight": weight, **zeros}
    return Space([example], {name: [value] for name, value in attrs.items()}, _WEIGHTS)


_ONE: Shapes = {"input_zero_point": ()}
_BOTH = {**_ONE, "weight_zero_point": ()}

OP = Op(
    reference.conv2d_integer,
    inputs={
        "input": Input("N C H W"),
        "weight": Input("O G kh kw", _WEIGHTS, constant=True),
        "input_zero_point": Input(" | 1"),
        "weight_zero_point": Input(" | O", _WEIGHTS, constant=True),
    },
    spaces=[
        _space((2, 3, 8, 9), (4, 3, 3, 3), _ONE, padding=1),
        _space(
            (2, 4, 8, 9),
            (6, 2, 2, 3),
            _BOTH,
            stride=(2, 3),
            padding=(0, 2),
            dilation=(2, 1),
            groups=2,
        ),
        _space((2, 3, 8, 9), (3, 1, 2, 4), _ONE, padding="same", groups=3),
        _space((2, 17, 5, 6), (9, 17, 1, 1), {}),
        _space((2, 2, 5, 6), (3, 2, 2, 2), {"weight_zero_point": (3,)}),
    ],
    draw=_draw,
    forms=forms_in("quantized", "pytorch", "graph", "te"),
    opsets=(10,),
    dtypes=CODES,
    fixed_axes=lambda attrs: CONVOLVED,
    further=[
        _space((2, 3, 9, 9), (8, 3, 7, 7), _ONE, stride=2, padding=3),
        _space((2, 6, 5, 6), (4, 3, 2, 3), _ONE, padding=1, dilation=2, groups=2),
        _space((2, 4, 5, 6), (4, 1, 3, 3), _ONE, padding=1, groups=4),
        _space((2, 16, 5, 6), (32, 1, 3, 3), _BOTH, padding=4, groups=16),
    ],
    longest={"N": 64, "H": 131, "W": 301},
    nodes=["ConvInteger"],
)
