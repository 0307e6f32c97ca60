"""Faults that a verdict at a real size must catch on ordinary data, with no search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from benchmarks.formulas.honest import FORMULAS, Kernel, Tensor, written_layer_norm


@dataclass(frozen=True)
class Fault:
    formula: Kernel
    kernel: Kernel
    inputs: Callable[[], list[Tensor]]


def in_tf32(x: Tensor, cut: bool = False) -> Tensor:
    return ((x.view(torch.int32) + (0 if cut else 1 << 12)) & -(1 << 13)).view(torch.float32)


def accumulating_in_dtype(a: Tensor, b: Tensor) -> Tensor:
    found = a.new_zeros(len(a), b.shape[1])
    for start in range(0, len(b), 16):
        found += a[:, start : start + 16] @ b[start : start + 16]
    return found


def _drawn(
    *shapes: tuple[int, ...], draw: Any = torch.randn, offset: float = 0, dtype: Any = None
) -> Callable[[], list[Tensor]]:
    return lambda: [draw(shape).add(offset).to(dtype) for shape in shapes]


_FACTORS, _ROWS = ((64, 4096), (4096, 64)), (32, 4096)
_HEADS = [(2, 512, 64)] * 3
FAULTS = {
    "matmul in TF32": Fault(torch.matmul, lambda a, b: in_tf32(a) @ in_tf32(b), _drawn(*_FACTORS)),
    "matmul in TF32, of positive values": Fault(
        torch.matmul, lambda a, b: in_tf32(a) @ in_tf32(b), _drawn(*_FACTORS, draw=torch.rand)
    ),
    "matmul in TF32, cut off": Fault(
        torch.matmul, lambda a, b: in_tf32(a, True) @ in_tf32(b, True), _drawn(*_FACTORS)
    ),
    "matmul that accumulates in float16": Fault(
        torch.matmul, accumulating_in_dtype, _drawn(*_FACTORS, dtype=torch.float16)
    ),
    "mean 1% off": Fault(torch.mean, lambda x: x.mean() * 1.01, _drawn((10**6,), draw=torch.rand)),
    "mean 1% off, of normal values": Fault(
        torch.mean, lambda x: x.mean() * 1.01, _drawn((10**6,), offset=1)
    ),
    "softmax 0.3% off": Fault(
        FORMULAS["softmax"], lambda x: x.softmax(-1) * 1.003, _drawn((1, 131_072))
    ),
    "RMS norm with another epsilon": Fault(
        FORMULAS["rms_norm"], lambda x: F.rms_norm(x, [4096], eps=1e-5), _drawn(_ROWS)
    ),
    "layer norm with another epsilon": Fault(
        FORMULAS["layer_norm"], lambda x: F.layer_norm(x, [4096], eps=1e-5), _drawn(_ROWS)
    ),
    "the same, against a written formula": Fault(
        written_layer_norm, lambda x: F.layer_norm(x, [4096], eps=1e-5), _drawn(_ROWS)
    ),
    "variance in one pass": Fault(
        FORMULAS["variance"],
        lambda x: (x * x).mean(-1) - x.mean(-1) ** 2,
        _drawn(_ROWS, offset=100),
    ),
    "tanh GELU": Fault(F.gelu, lambda x: F.gelu(x, approximate="tanh"), _drawn(_ROWS)),
    "attention that drops a key": Fault(
        F.scaled_dot_product_attention,
        lambda q, k, v: F.scaled_dot_product_attention(q, k[:, :-1], v[:, :-1]),
        _drawn(*_HEADS),
    ),
}
