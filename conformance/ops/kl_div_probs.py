from conformance.inputs.distances import probability_inputs
from conformance.inputs.losses import PAIRS
from conformance.spec import Input, Op, Space

_SHAPES = [{"input": shape, "target": shape} for shape in [(2, 3), (2, 3, 4)]]

OP = Op(
    name="kl_div_probs",
    inputs={"input": Input(), "target": Input()},
    spaces=[Space(_SHAPES, {"reduction": ("none", "mean", "sum", "batchmean")})],
    draw=probability_inputs,
    # Equal takes floats from 11. ReduceMean takes its axes as an input from 18.
    opsets=(11, 17),
    further=[Space(PAIRS[1:3], {"reduction": ("batchmean", "none", "mean")})],
)
