from tvm import tirx, topi

from conformance.ops.forms.te_expressions import Tensor


def tanh(input: Tensor) -> Tensor:
    return topi.tanh(input)


def softplus(input: Tensor, beta: float, threshold: float) -> Tensor:
    return topi.nn.softplus(input, beta, threshold)


def leaky_relu(input: Tensor, negative_slope: float) -> Tensor:
    return topi.nn.leaky_relu(input, negative_slope)


def erf(input: Tensor) -> Tensor:
    return topi.erf(input)


def clamp(input: Tensor, min: float | None, max: float | None) -> Tensor:
    if "int" in str(input.dtype):
        low, high = (tirx.min_value(str(input.dtype)), tirx.max_value(str(input.dtype)))
    else:
        low, high = -float("inf"), float("inf")
    return topi.clip(input, low if min is None else min, high if max is None else max)
