"""Formulas of a few steps, as KernelBench has them: a convolution or a product, and what follows it."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.formulas.honest import Kernel, Tensor

IMAGES, ROWS = (2, 8, 16, 16), (16, 256)


class Then(nn.Module):  # type: ignore[misc]
    """Layers and plain functions, one after another."""

    def __init__(self, *steps: Kernel) -> None:
        super().__init__()
        self.steps = steps
        self.layers = nn.ModuleList(each for each in steps if isinstance(each, nn.Module))

    def forward(self, x: Tensor) -> Tensor:
        for step in self.steps:
            x = step(x)
        return x


def _conv(*steps: Kernel) -> tuple[nn.Module, tuple[int, ...]]:
    return Then(nn.Conv2d(8, 16, 3), *steps), IMAGES


def _linear(*steps: Kernel) -> tuple[nn.Module, tuple[int, ...]]:
    return Then(nn.Linear(256, 256), *steps), ROWS


def _softmax(x: Tensor) -> Tensor:
    return x.softmax(1)


def _mean(x: Tensor) -> Tensor:
    return x.mean((2, 3))


def _self_attention(x: Tensor) -> Tensor:
    return (x @ x.mT / 16).softmax(-1) @ x


SHORT: dict[str, Callable[[], tuple[nn.Module, tuple[int, ...]]]] = {
    "conv, relu, max pool": lambda: _conv(F.relu, nn.MaxPool2d(2)),
    "conv, batch norm, scale": lambda: _conv(nn.BatchNorm2d(16), lambda x: 2 * x),
    "conv, mish, mish": lambda: _conv(F.mish, F.mish),
    "conv, group norm, mean": lambda: _conv(nn.GroupNorm(4, 16), _mean),
    "conv, gelu, mean": lambda: _conv(F.gelu, _mean),
    "conv, min, tanh, tanh": lambda: _conv(lambda x: x.amin(1), torch.tanh, torch.tanh),
    "conv, softmax, max pool": lambda: _conv(_softmax, nn.MaxPool2d(2)),
    "conv, avg pool, sigmoid, sum": lambda: _conv(
        nn.AvgPool2d(2), torch.sigmoid, lambda x: x.sum((1, 2, 3))
    ),
    "conv, group norm, hardswish, logsumexp": lambda: _conv(
        nn.GroupNorm(4, 16), lambda x: x + F.hardswish(x.tanh()), lambda x: x.logsumexp(1)
    ),
    "conv, layer norm, avg pool, gelu": lambda: _conv(nn.LayerNorm(14), nn.AvgPool2d(2), F.gelu),
    "conv, swish, group norm, hardswish": lambda: _conv(
        lambda x: x * x.sigmoid(), nn.GroupNorm(4, 16), F.hardswish
    ),
    "conv, batch norm, relu, conv, batch norm": lambda: _conv(
        nn.BatchNorm2d(16), F.relu, nn.Conv2d(16, 16, 3), nn.BatchNorm2d(16)
    ),
    "linear, sum": lambda: _linear(lambda x: (x / 2).sum(1) * 1.5),
    "wide linear, mean": lambda: (Then(nn.Linear(64, 4096), lambda x: x.mean(1)), (16, 64)),
    "linear, gelu, softmax": lambda: _linear(F.gelu, _softmax),
    "linear, batch norm, softmax": lambda: _linear(nn.BatchNorm1d(256), lambda x: 2 * x, _softmax),
    "linear, batch norm, gelu, group norm, mean": lambda: _linear(
        nn.BatchNorm1d(256), F.gelu, nn.GroupNorm(8, 256), lambda x: x[:, ::2].mean(1)
    ),
    "linear, group norm, swish, swish": lambda: _linear(
        nn.GroupNorm(8, 256), lambda x: x * x.sigmoid(), lambda x: x * x.sigmoid()
    ),
    "linear, logsumexp, gelu, gelu": lambda: _linear(lambda x: x.logsumexp(1), F.gelu, F.gelu),
    "linear, centre, gelu": lambda: _linear(lambda x: x - x.mean(1, True), F.gelu),
    "linear, sigmoid, linear, logsumexp": lambda: _linear(
        torch.sigmoid, nn.Linear(256, 64), lambda x: x.logsumexp(1)
    ),
    "three linear layers": lambda: _linear(F.relu, nn.Linear(256, 256), F.relu, nn.Linear(256, 64)),
    "linear, attention, layer norm": lambda: _linear(_self_attention, nn.LayerNorm(256)),
}
