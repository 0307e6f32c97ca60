from torch import Tensor
from torch.nn import functional


def global_avg_pool(input: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(input, 1)
