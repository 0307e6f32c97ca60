from typing import Any

from torch import Tensor
from torch.nn import functional


def embedding_bag(weight: Tensor, indices: Tensor, **rest: Any) -> Tensor:
    return functional.embedding_bag(indices, weight, **rest)
