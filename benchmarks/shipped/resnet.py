"""ResNet-18 with int8 weights by channel, in both formats of static quantization."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.shipped.tools import Inputs, quantize_static

_SIDE, _SAMPLES = 224, 8


def resnet18_qdq(file: Path) -> Inputs:
    return _quantized(file, "QDQ", "QInt8")


def resnet18_qlinear(file: Path) -> Inputs:
    return _quantized(file, "QOperator", "QUInt8")


def _quantized(file: Path, form: str, activations: str) -> Inputs:
    import torch
    from onnxruntime.quantization import QuantFormat, QuantType

    from benchmarks.pretrained import resnet18

    with tempfile.TemporaryDirectory() as folder:
        original = Path(folder, "float.onnx")
        torch.onnx.export(*resnet18(), original, input_names=["image"], dynamo=True, verbose=False)
        quantize_static(
            original,
            file,
            [_image(seed) for seed in range(_SAMPLES)],
            quant_format=QuantFormat[form],
            activation_type=QuantType[activations],
            per_channel=True,
        )
    return _image(_SAMPLES)


def _image(seed: int) -> Inputs:
    """Noise whose amplitude falls as 1/f, as a photograph's does, in colours that go together."""
    noise = np.random.default_rng(seed).standard_normal((4, _SIDE, _SIDE))
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(_SIDE, 1 / _SIDE)] * 2))
    light, *colours = np.fft.ifft2(np.fft.fft2(noise) / np.maximum(frequency, 1)).real
    image = light + 0.3 * np.stack(colours)
    return {"image": np.clip(image / image.std(), -2.1, 2.6).astype(np.float32)[None]}
