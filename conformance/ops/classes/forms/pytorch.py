from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from conformance.ops.forms.autograd import gradient


def softmax_cross_entropy(
    logits: Tensor, labels: Tensor, *, axis: int, reduction: str, scale: float
) -> tuple[Tensor, Tensor]:
    terms = -labels * functional.log_softmax(logits, axis)
    backprop = (functional.softmax(logits, axis) - labels) * scale
    if reduction == "none":
        return terms.sum(axis, keepdim=True), backprop
    if reduction == "sum":
        return terms.sum(), backprop
    # A 16-bit sum can overflow where its mean does not.
    wide = torch.promote_types(terms.dtype, torch.float32)
    mean = terms.to(wide).sum() / logits.shape[0]
    return mean.to(terms.dtype), (backprop.to(wide) / logits.shape[0]).to(terms.dtype)


def cross_entropy_grad(grad_output: Tensor, input: Tensor, **rest: Any) -> Tensor:
    return gradient(lambda x: functional.cross_entropy(x, **rest), input, grad_output)
