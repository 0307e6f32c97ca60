from tvm import topi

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
    return topi.clip(
        input, -float("inf") if min is None else min, float("inf") if max is None else max
    )
