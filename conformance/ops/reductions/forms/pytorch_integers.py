from typing import Any

from torch import Tensor

# Unless the dtype is named, PyTorch gives every sum of integers as int64.


def sum(input: Tensor, dim: Any, keepdim: bool) -> Tensor:
    return input.sum(dim, keepdim, dtype=input.dtype)


def cumsum(input: Tensor, dim: int) -> Tensor:
    return input.cumsum(dim, dtype=input.dtype)
