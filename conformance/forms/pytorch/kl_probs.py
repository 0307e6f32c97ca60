"""PyTorch has no KL divergence of two probabilities, so this is its formula."""

import torch
from torch import Tensor

from conformance.forms.pytorch._autograd import gradient


def kl_div_probs(input: Tensor, target: Tensor, *, reduction: str) -> Tensor:
    terms = torch.where(target == 0, 0.0, target * (target.log() - input.log()))
    if reduction == "batchmean":
        # Given no axes, mean would reduce them all.
        return terms.mean(tuple(range(1, terms.dim()))) if terms.dim() > 1 else terms
    return terms if reduction == "none" else terms.mean() if reduction == "mean" else terms.sum()


def kl_div_probs_grad(grad_output: Tensor, input: Tensor, target: Tensor) -> Tensor:
    return gradient(lambda x: kl_div_probs(x, target, reduction="none"), input, grad_output)
