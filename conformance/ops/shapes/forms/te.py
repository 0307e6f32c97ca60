from tvm import te, topi

from conformance.ops.forms.te_expressions import Tensor


def size(input: Tensor, *, dim: int) -> Tensor:
    shape = topi.cpp.shape(input, "int64")
    return te.compute((), lambda: shape[dim % len(input.shape)])
