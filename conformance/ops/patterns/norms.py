from conformance.core.op import Input
from conformance.ops.patterns import pattern_op
from reference.patterns import layer_norm_pattern as plain
from reference.patterns import skip_layer_norm_pattern as skip

LAYER_NORM = pattern_op(
    plain.layer_norm_pattern,
    {"input": Input("n 3 8")},
    {"input": (2, 3, 8)},
    {"centred": (True, False), "miss": plain.MISSES},
    opsets=(13,),
)
SKIP_LAYER_NORM = pattern_op(
    skip.skip_layer_norm_pattern,
    dict.fromkeys(("input", "skip"), Input("n 3 8")),
    dict.fromkeys(("input", "skip"), (2, 3, 8)),
    {"miss": skip.MISSES},
)
