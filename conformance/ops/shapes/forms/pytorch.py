import torch
from torch import Tensor


def size(input: Tensor, *, dim: int) -> Tensor:
    # Tracing would record `torch.tensor` of a size as a constant.
    return torch.scalar_tensor(input.size(dim), dtype=torch.int64)
