"""Cross entropy with its backward pass, and an AdamW step in place."""

import math
from typing import Any

import torch

from benchmarks.formulas.held_out.case import Case, Tensor, tiles

IGNORE = -100
BLOCK = 128
RATE, BETA1, BETA2, EPS, DECAY, STEP = 1e-3, 0.9, 0.999, 1e-8, 0.1, 10


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return torch.nn.functional.cross_entropy(logits, target, ignore_index=IGNORE)


class _OnlineLoss(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor, fault: str) -> Tensor:
        top = torch.full((len(logits), 1), -math.inf)
        total, shift = torch.zeros_like(top), torch.zeros_like(top)
        for columns in tiles(logits.shape[1], BLOCK):
            block = logits[:, columns]
            new_top = torch.maximum(top, block.amax(-1, keepdim=True))
            shift = new_top if fault == "masked_block" else new_top.nan_to_num(neginf=0.0)
            total = total * (top - shift).exp() + (block - shift).exp().sum(-1, keepdim=True)
            top = new_top
        kept, column = target[:, None] != IGNORE, target[:, None].clamp(min=0)
        losses = torch.where(kept, total.log() - (logits.gather(1, column) - shift), 0)
        ctx.save_for_backward(logits, shift, total, kept, column)
        ctx.fault = fault
        return losses.sum() / kept.sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        logits, shift, total, kept, column = ctx.saved_tensors
        hot = torch.arange(logits.shape[1]) == column
        count = len(kept) if ctx.fault == "counts_ignored_rows" else kept.sum()
        upstream = 1 if ctx.fault == "upstream_ignored" else grad
        gradient = ((logits - shift).exp() / total - hot.float()) * (upstream / count)
        return torch.where(kept, gradient, 0), None, None


def online_loss(logits: Tensor, target: Tensor, fault: str = "") -> Tensor:
    return _OnlineLoss.apply(logits, target, fault)


def _loss_examples() -> tuple[Tensor, ...]:
    target = torch.randint(300, (8,))
    target[-1] = IGNORE
    return torch.randn(8, 300, requires_grad=True), target


def _targets(lengths: Any, generator: Any) -> Tensor:
    target = torch.randint(lengths["v"], (lengths["t"],), generator=generator)
    target[1:][torch.rand(len(target) - 1, generator=generator) < 0.2] = IGNORE
    return target


def adamw(p: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> Tensor:
    m.mul_(BETA1).add_(grad, alpha=1 - BETA1)
    v.mul_(BETA2).addcmul_(grad, grad, value=1 - BETA2)
    denominator = (v / (1 - BETA2**STEP)).sqrt() + EPS
    return p.mul_(1 - RATE * DECAY).addcdiv_(m, denominator, value=-RATE / (1 - BETA1**STEP))


def fused_step(p: Tensor, grad: Tensor, m: Tensor, v: Tensor, fault: str = "") -> Tensor:
    correction = math.sqrt(1 - BETA2**STEP)
    eps = EPS / correction if fault == "eps_before_correction" else EPS
    for block in tiles(len(p), 1024):
        g = grad[block]
        first = BETA1 * m[block] + (1 - BETA1) * g
        second = BETA2 * v[block] + (1 - BETA2) * g * g
        update = RATE / (1 - BETA1**STEP) * first / (second.sqrt() / correction + eps)
        if fault == "decay_after_update":
            p[block] = (p[block] - update) * (1 - RATE * DECAY)
        else:
            p[block] = p[block] * (1 - RATE * DECAY) - update
        m[block] = first
        if fault != "v_not_stored":
            v[block] = second
    return p


def _second_moments(lengths: Any, generator: Any) -> Tensor:
    """Never negative, and as widely spread as the squares of gradients are."""
    return 10 ** (-16 * torch.rand(lengths["n"], generator=generator))


CASES = (
    Case(
        cross_entropy,
        _loss_examples,
        ("t v", "t"),
        (online_loss,),
        online_loss,
        {
            "masked_block": "a first block of -inf logits gives NaN",
            "counts_ignored_rows": "the gradient's mean counts ignored rows",
            "upstream_ignored": "the backward pass takes the loss's gradient for 1",
        },
        {"draw": {1: _targets}},
    ),
    Case(
        adamw,
        lambda: (torch.randn(2000), torch.randn(2000), torch.randn(2000) / 10, torch.rand(2000)),
        ("n", "n", "n", "n"),
        (fused_step,),
        fused_step,
        {
            "eps_before_correction": "epsilon is added before the bias correction",
            "decay_after_update": "the weight decay also shrinks the update",
            "v_not_stored": "the second moment is never written back",
        },
        {"draw": {3: _second_moments}},
    ),
)
