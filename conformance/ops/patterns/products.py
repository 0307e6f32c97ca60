from conformance.core.op import Input
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops.patterns import pattern_op
from reference.numerics import Array
from reference.patterns import attention_pattern as attention
from reference.patterns import conv_pattern as conv
from reference.patterns import matmul_pattern as matmul


def _sentences(draw: Draw) -> dict[str, Array]:
    if not shapes.like_a_model(draw, ["l"], shapes.KEYS[-1:]):
        draw.spread(["n", "l"])
    mask = draw.rng.random(draw.shape("mask")) < draw.choice((0.7, 0.7, 1, 0.2))
    return {"input": terms(draw, "input"), "mask": mask}


ATTENTION = pattern_op(
    attention.attention_pattern,
    {"input": Input("n l 8"), "mask": Input("n l", ["int64"])},
    {"input": (2, 3, 8), "mask": (2, 3)},
    {"miss": attention.MISSES},
    draw=_sentences,
    opsets=(12,),  # The last at which onnxruntime fuses it.
)
CONV = pattern_op(
    conv.conv_pattern,
    {"input": Input("n 8 H 8")},
    {"input": (2, 8, 3, 8)},
    {"then": conv.THEN},
    {"then": ("batch norm", "relu"), "miss": ("used twice",)},
    {"then": ("scale", "bias"), "miss": ("along the width",)},
    {"then": ("relu",), "miss": ("padded", "padded with ones")},
)
MATMUL = pattern_op(
    matmul.matmul_pattern,
    {"input": Input("n m 5"), "other": Input("n 5 5")},
    {"input": (2, 3, 5), "other": (2, 5, 5)},
    {"scaled": ("result", "input"), "miss": matmul.MISSES},
)
