import torch
from torch import Tensor

from conformance.ops.forms.autograd import gradient


def bessel_i1e(input: Tensor) -> Tensor:
    return torch.special.i1e(input)


def exp_grad(grad_output: Tensor, input: Tensor) -> Tensor:
    return gradient(torch.exp, input, grad_output)


def relu_grad(grad_output: Tensor, input: Tensor) -> Tensor:
    return gradient(torch.relu, input, grad_output)
