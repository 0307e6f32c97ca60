"""TOPI's conversions only simulate codes, as reals. Its products take integers, without zero points."""

from typing import Any

from tvm import tirx, topi

from conformance.core.outcome import Declined
from conformance.ops.forms.te_expressions import Tensor
from conformance.ops.products.forms.te import conv2d


def quantize_linear(
    input: Tensor, scale: Tensor, zero_point: Tensor, saturate: bool, **layout: Any
) -> Tensor:
    found = _simulated(topi.nn.simulated_quantize, input, scale, zero_point, **layout)
    return topi.cast(found, zero_point.dtype)


def dequantize_linear(
    input: Tensor, scale: Tensor, zero_point: Tensor | None, **layout: Any
) -> Tensor:
    zero = topi.full((), input.dtype, 0) if zero_point is None else zero_point
    found = _simulated(topi.nn.simulated_dequantize, input, scale, zero, **layout)
    return topi.cast(found, scale.dtype)


def _simulated(
    kernel: Any, input: Tensor, scale: Tensor, zero: Tensor, axis: int, block_size: int, format: str
) -> Tensor:
    if block_size or format or not input.shape:
        raise Declined("TOPI has codes of 8 and 32 bits, with scales for a tensor or along an axis")
    code = tirx.const(topi.nn.SQNN_DTYPE_TO_CODE[str(zero.dtype)], "int32")
    parameters = (topi.cast(scale, "float32"), topi.cast(zero, "int32"))
    vectors = (each if each.shape else topi.expand_dims(each, 0) for each in parameters)
    return kernel(topi.cast(input, "float32"), code, *vectors, axis if scale.shape else 0)


def matmul_integer(
    input: Tensor, other: Tensor, input_zero_point: Tensor | None, other_zero_point: Tensor | None
) -> Tensor:
    ranks = len(input.shape), len(other.shape)
    if ranks not in ((2, 2), (3, 3)):
        raise Declined("TOPI multiplies two matrices, or two stacks of them")
    operands = _steps(input, input_zero_point, 1), _steps(other, other_zero_point, 0)
    if ranks == (2, 2):
        return topi.nn.matmul(*operands, out_dtype="int32")
    shape = (*input.shape[:2], other.shape[2])
    return topi.nn.batch_matmul(*operands, shape, "int32", transpose_b=False)


def conv2d_integer(
    input: Tensor,
    weight: Tensor,
    input_zero_point: Tensor | None,
    weight_zero_point: Tensor | None,
    **attributes: Any,
) -> Tensor:
    operands = _steps(input, input_zero_point, 0), _steps(weight, weight_zero_point, 3)
    image, filters = (topi.cast(each, "int32") for each in operands)
    return conv2d(input=image, weight=filters, bias=None, **attributes)


def _steps(codes: Tensor, zero: Tensor | None, later_axes: int) -> Tensor:
    """A vector of zero points lies along the axis that so many others follow."""
    if zero is None:
        return codes
    if len(zero.shape) == 1 and later_axes:
        zero = topi.expand_dims(zero, 1, later_axes)
    return topi.subtract(topi.cast(codes, "int16"), topi.cast(zero, "int16"))
