from tvm import te, topi

from conformance.ops.forms.te_expressions import Tensor


def global_avg_pool(input: Tensor) -> Tensor:
    if len(input.shape) == 4:
        return topi.nn.global_pool(input, "avg")
    pooled = topi.nn.global_pool(topi.expand_dims(input, 0), "avg")
    return te.compute(pooled.shape[1:], lambda *index: pooled(0, *index))
