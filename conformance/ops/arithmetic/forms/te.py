from tvm import topi

from conformance.core.outcome import Declined
from conformance.ops.forms.te_expressions import Tensor


def add(input: Tensor, other: Tensor, alpha: float) -> Tensor:
    if alpha != 1:
        raise Declined("TOPI's add has no alpha")
    return topi.add(input, other)


def sub(input: Tensor, other: Tensor, alpha: float) -> Tensor:
    if alpha != 1:
        raise Declined("TOPI's subtract has no alpha")
    return topi.subtract(input, other)


def mul(input: Tensor, other: Tensor) -> Tensor:
    return topi.multiply(input, other)


def div(input: Tensor, other: Tensor, rounding_mode: str | None) -> Tensor:
    if rounding_mode == "trunc" and "int" not in str(input.dtype):
        raise Declined("TOPI has no division of floats that truncates")
    return (
        topi.floor_divide(input, other) if rounding_mode == "floor" else topi.divide(input, other)
    )


def remainder(input: Tensor, other: Tensor) -> Tensor:
    return topi.floor_mod(input, other)


def pow(input: Tensor, exponent: Tensor) -> Tensor:
    return topi.power(input, exponent)


def round(input: Tensor, decimals: int) -> Tensor:
    if decimals:
        raise Declined("TOPI's round has no decimals")
    return topi.round(input)


def sqrt(input: Tensor) -> Tensor:
    return topi.sqrt(input)


def rsqrt(input: Tensor) -> Tensor:
    return topi.rsqrt(input)


def log(input: Tensor) -> Tensor:
    return topi.log(input)


def sin(input: Tensor) -> Tensor:
    return topi.sin(input)


def cos(input: Tensor) -> Tensor:
    return topi.cos(input)
