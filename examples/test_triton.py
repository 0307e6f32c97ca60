"""A Triton kernel and its backward pass, held to a formula: pytest examples/test_triton.py

Without a GPU it runs under Triton's interpreter, which is slow, so the sizes are kept small.
"""

import os

import pytest
import torch

import opconform

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"  # It must be set before anything imports Triton.
triton = pytest.importorskip("triton")
tl = triton.language


@triton.jit
def _forward(x, y, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(y + at, weights / tl.sum(weights), inside)


@triton.jit
def _backward(y, dy, dx, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    weights, given = tl.load(y + at, inside, other=0), tl.load(dy + at, inside, other=0)
    tl.store(dx + at, weights * (given - tl.sum(weights * given)), inside)


def _launched(kernel, *tensors):
    """One program for each row."""
    result = torch.empty_like(tensors[0], memory_format=torch.contiguous_format)
    rows, width = result.shape
    dense = [each.contiguous() for each in tensors]
    kernel[(rows,)](*dense, result, width, BLOCK=triton.next_power_of_2(width))
    return result


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(y := _launched(_forward, x))
        return y

    @staticmethod
    def backward(ctx, dy):
        return _launched(_backward, *ctx.saved_tensors, dy)


def test_softmax_and_its_gradient():
    torch.manual_seed(0)
    opconform.check_kernel(
        Softmax.apply,
        lambda x: x.softmax(-1),
        torch.randn(2, 100, device=DEVICE, requires_grad=True),
        axes=("rows width",),
        sizes={"rows": range(1, 4), "width": range(1, 4097)},
        cases=40,
    )
