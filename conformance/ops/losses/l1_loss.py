import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs.classes import weights
from conformance.inputs.distances import l1_inputs
from conformance.inputs.draw import Draw
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.losses import PAIR
from reference.numerics import Array

_REDUCTIONS = {"reduction": ("mean", "none", "sum")}


def _draw(draw: Draw) -> dict[str, Array]:
    inputs = l1_inputs(draw)
    return inputs | {"weight": weights(draw)} if draw.has("weight") else inputs


OP = Op(
    reference.l1_loss,
    inputs={**PAIR, "weight": Input()},
    spaces=[Space(PAIRS[1:3], _REDUCTIONS), Space([{**PAIRS[0], "weight": (2, 3)}], _REDUCTIONS)],
    draw=_draw,
    forms=forms_in("losses", "te", pytorch="torch.nn.functional"),
    reduction=AS_A_LOSS,
    opsets=(9,),
    further=[Space([PAIRS[0], PAIRS[3], *FURTHER_PAIRS], _REDUCTIONS)],
)
