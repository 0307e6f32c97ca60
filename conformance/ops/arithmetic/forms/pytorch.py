import torch
from torch import Tensor

# An attribute at its default is left out, as users leave it out. Naming it picks another ATen op.


def div(input: Tensor, other: Tensor, rounding_mode: str | None) -> Tensor:
    return torch.div(input, other, rounding_mode=rounding_mode) if rounding_mode else input / other


def round(input: Tensor, decimals: int) -> Tensor:
    return torch.round(input, decimals=decimals) if decimals else torch.round(input)
