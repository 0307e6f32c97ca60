from conformance.core.op import Input
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops.patterns import pattern_op
from reference.numerics import Array
from reference.patterns.qdq_pattern import INNER, OF_TWO, STEP, WEIGHTS_ONLY, ZEROS, qdq_pattern


def _activations(draw: Draw) -> dict[str, Array]:
    """Mostly such as meet every code, and pass both ends of the range."""
    draw.spread(["n", "H"], empty=False)
    if draw.choice((True, True, False)):
        return {"input": draw.rng.normal(0, draw.choice((60, 15, 200)) * STEP, draw.shape("input"))}
    return {"input": terms(draw, "input")}


OP = pattern_op(
    qdq_pattern,
    {"input": Input("n 8 H 8")},
    {"input": (2, 8, 3, 8)},
    {"inner": (*INNER, *OF_TWO, WEIGHTS_ONLY)},
    {"inner": ("conv", "add", "softmax"), "codes": tuple(ZEROS)[1:]},
    draw=_activations,
    dtypes=("float32",),
    opsets=(13,),
)
