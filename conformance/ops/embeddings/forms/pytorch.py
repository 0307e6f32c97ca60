from typing import Any

from torch import Tensor
from torch.nn import functional

from conformance.ops.forms.autograd import gradient


def embedding_bag(weight: Tensor, indices: Tensor, **rest: Any) -> Tensor:
    return functional.embedding_bag(indices, weight, **rest)


def embedding_bag_grad(grad_output: Tensor, weight: Tensor, **rest: Any) -> Tensor:
    return gradient(lambda table: embedding_bag(table, **rest), weight, grad_output)
