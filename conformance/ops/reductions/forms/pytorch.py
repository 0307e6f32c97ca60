from typing import Any

from torch import Tensor

# Without a dim or keepdim, users call another ATen op.


def sum(input: Tensor, dim: Any, keepdim: bool) -> Tensor:
    return input.sum() if dim is None and not keepdim else input.sum(dim, keepdim)


def mean(input: Tensor, dim: Any, keepdim: bool) -> Tensor:
    return input.mean() if dim is None and not keepdim else input.mean(dim, keepdim)
