import reference
from conformance.core.op import Op, Space
from conformance.inputs.distances import probability_inputs
from conformance.inputs.losses import PAIRS
from conformance.ops import AS_A_LOSS, forms_in
from conformance.ops.losses import PAIR

_SHAPES = [{"input": shape, "target": shape} for shape in [(2, 3), (2, 3, 4)]]

OP = Op(
    reference.kl_div_probs,
    inputs=PAIR,
    spaces=[Space(_SHAPES, {"reduction": ("none", "mean", "sum", "batchmean")})],
    draw=probability_inputs,
    forms=forms_in("losses", "pytorch", "te"),
    reduction=AS_A_LOSS,
    # Equal takes floats from 11. ReduceMean takes its axes as an input from 18.
    opsets=(11, 17),
    further=[Space(PAIRS[1:3], {"reduction": ("batchmean", "none", "mean")})],
)
