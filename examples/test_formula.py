"""Kernels held to formulas, with no tolerance: pytest examples/test_formula.py"""

import pytest
import torch
import torch.nn.functional as F

import opconform


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def my_softmax(x):
    weights = (x - x.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


def test_softmax():
    opconform.check_kernel(
        my_softmax, lambda x: x.softmax(-1), torch.randn(8, 256), axes=("rows cols",)
    )


def my_silu_backward(grad, x):
    s = x.float().sigmoid()
    return (grad * s * (1 + x * (1 - s))).to(x.dtype)


def silu_backward(grad, x):
    return torch.autograd.grad(F.silu(x.requires_grad_()), x, grad)


def test_silu_backward():
    grad, x = torch.randn(2, 8, 256, dtype=torch.bfloat16)
    opconform.check_kernel(my_silu_backward, silu_backward, grad, x, axes=("n d", "n d"))


def test_one_large_product():
    a, b = torch.randn(256, 4096), torch.randn(4096, 256)
    opconform.assert_conforms(torch.matmul, a @ b, a, b)
