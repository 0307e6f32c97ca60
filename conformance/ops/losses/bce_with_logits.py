import reference
from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs.losses import bce_inputs
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.losses import PAIR


def _shapes(shape: tuple[int, ...], **weights: tuple[int, ...]) -> Shapes:
    return {"input": shape, "target": shape, **weights}


SHAPES = (
    _shapes((2, 3)),
    _shapes((2,), weight=(2,)),
    _shapes((2, 3), pos_weight=(3,)),
    _shapes((2, 3), weight=(2, 1), pos_weight=(2, 3)),
    _shapes((2, 3, 4, 5), weight=(), pos_weight=(3, 1, 1)),
    _shapes(()),
)
FURTHER_SHAPES = (
    _shapes((2, 3, 4), weight=(4,)),
    _shapes((2, 3), weight=(2, 3), pos_weight=()),
    _shapes((2, 3, 4, 5, 6), pos_weight=(1,)),
)

OP = Op(
    reference.bce_with_logits,
    inputs={**PAIR, "weight": Input(), "pos_weight": Input()},
    spaces=[Space(SHAPES, {"reduction": ("mean", "none", "sum")})],
    draw=bce_inputs,
    forms=forms_in("losses", "pytorch", "te"),
    reduction=AS_A_LOSS,
    opsets=(12, 13),
    further=[Space(FURTHER_SHAPES, {"reduction": ("mean", "none", "sum")})],
)
