import torch
from torch import Tensor
from torch.nn import functional

from conformance.forms.pytorch._autograd import gradient


def bessel_i1e(input: Tensor) -> Tensor:
    return torch.special.i1e(input)


def sigmoid(input: Tensor) -> Tensor:
    return torch.sigmoid(input)


def exp(input: Tensor) -> Tensor:
    return torch.exp(input)


def neg(input: Tensor) -> Tensor:
    return torch.neg(input)


def relu(input: Tensor) -> Tensor:
    return torch.relu(input)


def ones_like(input: Tensor) -> Tensor:
    return torch.ones_like(input)


def exp_grad(grad_output: Tensor, input: Tensor) -> Tensor:
    return gradient(torch.exp, input, grad_output)


def relu_grad(grad_output: Tensor, input: Tensor) -> Tensor:
    return gradient(torch.relu, input, grad_output)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    return functional.prelu(input, weight)
