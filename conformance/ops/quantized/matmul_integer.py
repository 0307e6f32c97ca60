import reference
from conformance.core.dtypes import CODES
from conformance.core.op import Input, Op, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.quantized import all_codes
from reference.numerics import Array

_WEIGHTS = CODES[::-1]


def _draw(draw: Draw) -> dict[str, Array]:
    shapes.rows(draw, ["k"])
    return all_codes(draw)


_MATRICES = {"input": (2, 3), "other": (3, 4)}
_STACKS = {"input": (5, 2, 3), "other": (5, 3, 4)}

OP = Op(
    reference.matmul_integer,
    inputs={
        "input": Input("k | ... m k"),
        "other": Input("k | ... k n", _WEIGHTS, constant=True),
        "input_zero_point": Input(" | m | ... m 1"),
        "other_zero_point": Input(" | n | ... 1 n", _WEIGHTS, constant=True),
    },
    spaces=[
        Space(
            [
                _MATRICES,
                _MATRICES | {"input_zero_point": (), "other_zero_point": ()},
                _STACKS | {"other": (3, 4), "input_zero_point": (), "other_zero_point": (4,)},
                _MATRICES | {"input_zero_point": (2,)},
                _STACKS | {"other_zero_point": (5, 1, 4)},
                {"input": (2, 3), "other": (3,), "input_zero_point": ()},
            ],
            index_dtypes=_WEIGHTS,
        )
    ],
    draw=_draw,
    forms=forms_in("quantized", "pytorch", "graph", "te"),
    opsets=(10,),
    dtypes=CODES,
    further=[
        Space(
            [
                _STACKS | {"input_zero_point": (5, 2, 1), "other_zero_point": ()},
                {"input": (3,), "other": (2, 3, 4), "other_zero_point": (4,)},
            ],
            index_dtypes=_WEIGHTS,
        )
    ],
    longest={"m": 1103, "n": 1103, "d1": 131},
    nodes=["MatMulInteger"],
)
