"""Gradients from autograd. The exporters trace them with `make_fx` first."""

from collections.abc import Callable

import torch
from torch import Tensor


def gradient(forward: Callable[[Tensor], Tensor], input: Tensor, grad_output: Tensor) -> Tensor:
    """What backpropagating `grad_output` through `forward` gives its input."""
    return torch.func.vjp(forward, input)[1](grad_output)[0]
