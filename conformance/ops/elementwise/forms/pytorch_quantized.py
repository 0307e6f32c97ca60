import torch
import torch.ao.quantization.fx._decomposed  # Registers the quantized_decomposed ops.
from torch import Tensor

_QUANTIZED = {torch.uint8: torch.quint8, torch.int8: torch.qint8}


def quantized_sigmoid(
    input: Tensor, *, scale: float, zero_point: int, output_scale: float, output_zero_point: int
) -> Tensor:
    if torch.compiler.is_exporting():
        # torch.export has no quantized tensors, only plain codes between these two ops.
        ops, ends = torch.ops.quantized_decomposed, torch.iinfo(input.dtype)
        codes = (ends.min, ends.max, input.dtype)
        real = ops.dequantize_per_tensor(input, scale, zero_point, *codes)
        return ops.quantize_per_tensor(real.sigmoid(), output_scale, output_zero_point, *codes)
    # The TorchScript exporter cannot wrap or unwrap codes, so they go in and out as real values.
    real = (input.float() - zero_point) * scale
    wrapped = torch.quantize_per_tensor(real, scale, zero_point, _QUANTIZED[input.dtype])
    result = torch.ops.quantized.sigmoid(wrapped, output_scale, output_zero_point).dequantize()
    return (result / output_scale + (output_zero_point + 0.5)).floor().to(input.dtype)
