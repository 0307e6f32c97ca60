from conformance.core.op import Input
from conformance.ops.patterns import pattern_op
from reference.patterns.gelu_pattern import MISSES, gelu_pattern

OP = pattern_op(
    gelu_pattern,
    {"input": Input("... 8")},
    {"input": (2, 3, 8)},
    {"gate": ("erf", "tanh", "sigmoid"), "miss": MISSES},
    opsets=(20,),
)
