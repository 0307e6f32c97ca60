"""Gradients from autograd. The exporters trace them with `make_fx` first."""

from collections.abc import Callable

import torch
from torch import Tensor


def gradient(forward: Callable[[Tensor], Tensor], input: Tensor, grad_output: Tensor) -> Tensor:
    """What backpropagating `grad_output` through `forward` gives its input."""
    # Being traced, which takes the functional interface.
    if type(input) is not Tensor or torch.compiler.is_compiling():
        return torch.func.vjp(forward, input)[1](grad_output)[0]
    return by_autograd(forward, input, grad_output)


def by_autograd(forward: Callable[[Tensor], Tensor], input: Tensor, grad_output: Tensor) -> Tensor:
    leaf = input.detach().requires_grad_()
    return torch.autograd.grad(forward(leaf), leaf, grad_output)[0]
