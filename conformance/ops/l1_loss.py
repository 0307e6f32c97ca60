from conformance.inputs.distances import l1_inputs
from conformance.inputs.losses import FURTHER_PAIRS, PAIRS
from conformance.spec import Input, Op, Space

OP = Op(
    name="l1_loss",
    inputs={"input": Input(), "target": Input()},
    spaces=[Space(PAIRS[1:3], {"reduction": ("mean", "none", "sum")})],
    draw=l1_inputs,
    opsets=(9,),
    further=[Space([PAIRS[0], PAIRS[3], *FURTHER_PAIRS], {"reduction": ("mean", "none", "sum")})],
)
