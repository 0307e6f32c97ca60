from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from conformance.ops.forms.autograd import gradient


def bce_with_logits(input: Tensor, target: Tensor, **rest: Any) -> Tensor:
    return functional.binary_cross_entropy_with_logits(input, target, **rest)


def kl_div_grad(grad_output: Tensor, input: Tensor, **rest: Any) -> Tensor:
    return gradient(lambda x: functional.kl_div(x, **rest), input, grad_output)


def bce_with_logits_grad(grad_output: Tensor, input: Tensor, **rest: Any) -> Tensor:
    return gradient(lambda x: bce_with_logits(x, **rest), input, grad_output)


# PyTorch has no KL divergence of two probabilities, so this is its formula.


def kl_div_probs(input: Tensor, target: Tensor, *, reduction: str) -> Tensor:
    terms = torch.where(target == 0, 0.0, target * (target.log() - input.log()))
    if reduction == "batchmean":
        # Given no axes, mean would reduce them all.
        return terms.mean(tuple(range(1, terms.dim()))) if terms.dim() > 1 else terms
    return terms if reduction == "none" else terms.mean() if reduction == "mean" else terms.sum()


def kl_div_probs_grad(grad_output: Tensor, input: Tensor, target: Tensor) -> Tensor:
    return gradient(lambda x: kl_div_probs(x, target, reduction="none"), input, grad_output)


def l1_loss_grad(grad_output: Tensor, input: Tensor, target: Tensor, *, tie: str) -> Tensor:
    def forward(x: Tensor) -> Tensor:
        if tie == "zero":
            return functional.l1_loss(x, target, reduction="none")
        difference = x - target
        return torch.where(difference >= 0, difference, -difference)

    return gradient(forward, input, grad_output)
