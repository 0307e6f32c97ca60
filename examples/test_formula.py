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


class MySilu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return (x.float() * x.float().sigmoid()).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x = ctx.saved_tensors[0].float()
        return (grad * x.sigmoid() * (1 + x * (1 - x.sigmoid()))).to(grad.dtype)


def test_silu_and_its_gradient():
    x = torch.randn(8, 256, dtype=torch.bfloat16, requires_grad=True)
    opconform.check_kernel(MySilu.apply, F.silu, x, axes=("n d",), cases=60)


def my_segment_sums(x, offsets):
    segment = torch.bucketize(torch.arange(len(x)), offsets[1:], right=True)
    return x.new_zeros(len(offsets) - 1, x.shape[1]).index_add_(0, segment, x)


def segment_sums(x, offsets):
    return torch.stack([part.sum(0) for part in x.split(offsets.diff().tolist())])


def test_segments_of_different_lengths():
    def offsets(lengths, generator):
        return [0, *sorted(generator.integers(lengths["n"], size=3)), lengths["n"]]

    opconform.check_kernel(
        my_segment_sums,
        segment_sums,
        torch.randn(20, 16),
        torch.tensor([0, 7, 20]),
        axes=("n d", "_"),
        sizes={"d": range(16, 257, 16)},
        draw={"offsets": offsets},
        cases=60,
    )


def test_one_large_product():
    a, b = torch.randn(256, 4096), torch.randn(4096, 256)
    opconform.assert_conforms(torch.matmul, a @ b, a, b)
