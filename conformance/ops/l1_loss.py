from conformance.inputs.distances import l1_inputs
from conformance.inputs.losses import PAIRS
from conformance.spec import Input, Op, Space

OP = Op(
    name="l1_loss",
    inputs={"input": Input(), "target": Input()},
    spaces=[Space(PAIRS[1:3], {"reduction": ("mean", "none", "sum")})],
    draw=l1_inputs,
    opsets=(9,),
)
