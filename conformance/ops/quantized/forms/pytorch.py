from typing import Any

import torch
from torch import Tensor
from torch.ao.quantization.fx._decomposed import quantized_decomposed_lib

from conformance.core.outcome import Declined
from conformance.ops.forms.arguments import each

# That import registers these ops. Since they are named through it, a script gets it too.
_DECOMPOSED = getattr(torch.ops, quantized_decomposed_lib.ns)
_QUANTIZED = {torch.uint8: torch.quint8, torch.int8: torch.qint8, torch.int32: torch.qint32}
_NARROW = {"uint4": (0, 15), "int4": (-8, 7), "uint2": (0, 3), "int2": (-2, 1)}
_MOST_EXACT_TERMS = 2**24 // (255 * 128)  # Of a sum of products of codes that float32 must hold.


def quantize_linear(
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    axis: int,
    block_size: int,
    saturate: bool,
    format: str,
) -> Tensor:
    ops, codes, zero = _DECOMPOSED, _codes(zero_point, format), zero_point.long()
    if block_size:
        _check_groups(input, axis, block_size)
        return ops.quantize_per_channel_group(input, scale, zero, *codes, block_size)
    axis %= max(input.dim(), 1)
    if _has_quantized_tensors(scale, format):
        dtype = _QUANTIZED[zero_point.dtype]
        if scale.dim():
            return torch.quantize_per_channel(input, scale, zero, axis, dtype).int_repr()
        return torch.quantize_per_tensor(input, scale, zero, dtype).int_repr()
    if scale.dim():
        return ops.quantize_per_channel(input, scale, zero, axis, *codes)
    return ops.quantize_per_tensor.tensor(input, scale, zero, *codes)


def dequantize_linear(
    input: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int, block_size: int, format: str
) -> Tensor:
    ops, codes = _DECOMPOSED, _codes(input, format)
    zero = torch.zeros_like(scale, dtype=torch.int64) if zero_point is None else zero_point.long()
    if block_size:
        _check_groups(input, axis, block_size)
        return ops.dequantize_per_channel_group(input, scale, zero, *codes, block_size, scale.dtype)
    axis %= max(input.dim(), 1)
    if _has_quantized_tensors(scale, format):
        if scale.dim():
            return torch._make_per_channel_quantized_tensor(
                input, scale.double(), zero, axis
            ).dequantize()
        return torch._make_per_tensor_quantized_tensor(
            input, scale.item(), zero.item()
        ).dequantize()
    if scale.dim():
        return ops.dequantize_per_channel(input, scale, zero, axis, *codes, out_dtype=scale.dtype)
    return ops.dequantize_per_tensor.tensor(input, scale, zero, *codes, out_dtype=scale.dtype)


def _has_quantized_tensors(scale: Tensor, format: str) -> bool:
    """They have kernels of their own. An exported graph has plain codes, and the decomposed ops."""
    return scale.dtype == torch.float32 and not (format or _is_traced())


def _is_traced() -> bool:
    return bool(torch.compiler.is_compiling() or torch.jit.is_tracing())


def _codes(like: Tensor, format: str) -> tuple[int, int, Any]:
    """Their least, their most and their dtype."""
    if torch.jit.is_tracing():
        raise Declined("TorchScript's exporter can neither wrap nor unwrap plain codes")
    if like.is_floating_point():
        raise Declined("PyTorch quantizes to whole numbers, even where their dtype is float8")
    ends = torch.iinfo(like.dtype)
    return *_NARROW.get(format, (ends.min, ends.max)), like.dtype


def _check_groups(input: Tensor, axis: int, size: int) -> None:
    if input.dim() != 2 or axis % 2 == 0 or _is_traced() or input.shape[1] % size:
        raise Declined("PyTorch's groups are whole blocks of a matrix's rows, of a known length")


def matmul_integer(
    input: Tensor, other: Tensor, input_zero_point: Tensor | None, other_zero_point: Tensor | None
) -> Tensor:
    if other.dim() != 2 or other.dtype != torch.int8 or other_zero_point is not None:
        raise Declined("PyTorch's integer products take a matrix of int8, without a zero point")
    if input_zero_point is None and input.dim() == 2:
        return torch._int_mm(input, other)
    raise Declined("PyTorch's product in int32 takes a matrix, without a zero point")


def conv2d_integer(
    input: Tensor,
    weight: Tensor,
    input_zero_point: Tensor | None,
    weight_zero_point: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Tensor:
    """oneDNN's, which PyTorch's x86 quantization lowers to. With scales of 1 it gives the sums, as reals."""
    if (input.dtype, weight.dtype) != (torch.uint8, torch.int8) or weight_zero_point is not None:
        raise Declined("PyTorch convolves uint8 with int8 filters that have no zero point")
    if _is_traced() or isinstance(padding, str) or weight[0].numel() > _MOST_EXACT_TERMS:
        raise Declined(
            "PyTorch's quantized convolution is eager's, pads by numbers, and gives reals"
        )
    ops, zero = torch.ops.onednn, 0 if input_zero_point is None else int(input_zero_point)
    scales, zeros = torch.ones(len(weight)), torch.zeros(len(weight), dtype=torch.int64)
    geometry = (each(stride), each(padding), each(dilation), groups)
    packed = ops.qconv_prepack(weight.contiguous(), scales, 1.0, zero, *geometry, input.shape)
    output: tuple[Any, ...] = (1.0, 0, torch.float32, "none", [], "")
    found = ops.qconv_pointwise(input, 1.0, zero, packed, scales, zeros, None, *geometry, *output)
    return found.to(torch.int32)


def matmul_nbits(
    input: Tensor,
    weight: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    bias: Tensor | None,
    bits: int,
    accuracy_level: int,
) -> Tensor:
    """Its kernel adds an offset to each weight. That is no zero point, since it is rounded once scaled."""
    count, blocks, length = weight.shape
    if bits != 4 or zero_points is not None or bias is not None or _is_traced():
        raise Declined(
            "PyTorch's product with packed weights is eager's, for symmetric 4-bit codes"
        )
    if count % 16 or 2 * length not in (32, 64, 128, 256) or input.shape[-1] % (2 * length):
        raise Declined("PyTorch packs 16 rows at a time, in whole blocks of 32 to 256")
    codes = torch.stack([weight & 15, weight >> 4], -1).reshape(count, -1)
    packed = torch.ops.aten._convert_weight_to_int4pack_for_cpu(codes.int().contiguous(), 1)
    steps = scales.reshape(count, blocks).T
    table = torch.stack([steps, torch.zeros_like(steps)], -1).contiguous()
    rows = input.reshape(-1, input.shape[-1]).contiguous()
    found = torch.ops.aten._weight_int4pack_mm_for_cpu(rows, packed, 2 * length, table)
    return found.reshape(*input.shape[:-1], count)
