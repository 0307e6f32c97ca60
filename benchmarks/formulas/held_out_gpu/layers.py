"""A fused residual and RMS norm with its backward pass, an expert router and a gated scan."""

import math
from typing import Any

import torch

from benchmarks.formulas.held_out.case import Case, Tensor, tiles

EPS = 1e-6
ROWS = 8
TOP = 2
CHUNK = 16


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    h = x.float() + residual.float()
    y = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + EPS) * weight.float()
    return y.to(x.dtype), h.to(x.dtype)


class _AddNorm(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, residual: Tensor, weight: Tensor, fault: str) -> Any:
        h = x.float() + residual.float()
        square = (h * h).sum(-1, keepdim=True) / h.shape[1]
        rstd = 1 / (square.sqrt() + EPS if fault == "eps_outside" else (square + EPS).sqrt())
        ctx.save_for_backward(h, rstd, weight)
        ctx.fault = fault
        return (h * rstd * weight.float()).to(x.dtype), h.to(x.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor, dh: Tensor) -> tuple[Tensor, ...]:
        h, rstd, weight = ctx.saved_tensors
        normed, scaled = h * rstd, dy.float() * weight.float()
        width = h.shape[1]
        if ctx.fault == "padded_width_backward":
            width = 1 << (width - 1).bit_length()
        dx = (scaled - normed * (normed * scaled).sum(-1, keepdim=True) / width) * rstd
        dx = (dx + dh.float()).to(weight.dtype)
        dw = torch.zeros_like(weight, dtype=None if ctx.fault == "dw_atomics" else h.dtype)
        for rows in tiles(h.shape[0], ROWS):
            if ctx.fault != "dw_tail_rows" or rows.stop - rows.start == ROWS:
                dw += (dy[rows].float() * normed[rows]).sum(0).to(dw.dtype)
        return dx, dx.clone(), dw.to(weight.dtype), None


def fused_norm(x: Tensor, residual: Tensor, weight: Tensor, fault: str = "") -> Any:
    return _AddNorm.apply(x, residual, weight, fault)


def route(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Of tied experts, the first wins."""
    values, experts = logits.sort(dim=-1, descending=True, stable=True)
    return values[:, :TOP].softmax(-1), experts[:, :TOP]


def repeated_argmax(logits: Tensor, fault: str = "") -> tuple[Tensor, Tensor]:
    count = logits.shape[1]
    lanes = torch.arange(1 << (count - 1).bit_length())
    other = 0.0 if fault == "padded_with_zero" else -math.inf
    row = torch.where(lanes < count, logits[:, lanes.clamp(max=count - 1)], other)
    free = torch.ones_like(row, dtype=torch.bool)
    values, experts = [], []
    for _ in range(TOP):
        best = torch.where(free, row, -math.inf).amax(-1, keepdim=True)
        hit = free & ((row == best) | row.isnan())
        expert = hit.int().argmax(-1, keepdim=True)
        free &= ~hit if fault == "removed_by_value" else lanes != expert
        values.append(best)
        experts.append(expert)
    weights = (torch.cat(values, -1) - (0 if fault == "no_shift" else values[0])).exp()
    return weights / weights.sum(-1, keepdim=True), torch.cat(experts, -1)


def gated_scan(x: Tensor, gate: Tensor) -> Tensor:
    decay, state, states = gate.sigmoid(), torch.zeros_like(x[0]), []
    for t in range(x.shape[0]):
        state = decay[t] * state + x[t]
        states.append(state)
    return torch.stack(states)


def _doubling_scan(decay: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    decay, x, step = decay.clone(), x.clone(), 1
    while step < len(x):
        x[step:] = x[step:] + decay[step:] * x[:-step]
        decay[step:] = decay[step:] * decay[:-step]
        step *= 2
    return decay, x


def chunked_scan(x: Tensor, gate: Tensor, fault: str = "") -> Tensor:
    out, state = torch.empty(x.shape), torch.zeros(x.shape[1])
    for steps in tiles(len(x), CHUNK):
        decay, local = _doubling_scan(gate[steps].sigmoid(), x[steps])
        if fault == "divides_by_decay":
            local = decay * (x[steps] / decay).cumsum(0)
        out[steps] = local + decay * state
        state = local[-1] if fault == "carry_of_one_chunk" else out[steps.stop - 1]
        if fault == "state_in_bfloat16":
            state = state.bfloat16().float()
    return out


CASES = (
    Case(
        add_rms_norm,
        lambda: tuple(torch.randn(s).bfloat16().requires_grad_() for s in [(32, 128)] * 2 + [128]),
        ("m n", "m n", "n"),
        (fused_norm,),
        fused_norm,
        {
            "eps_outside": "epsilon is added after the root",
            "padded_width_backward": "the backward mean divides by the block's width",
            "dw_atomics": "the weight's gradient is added up in bfloat16",
            "dw_tail_rows": "the weight's gradient lacks the last, partial block of rows",
        },
    ),
    Case(
        route,
        lambda: (torch.randn(16, 8),),
        ("t e",),
        (repeated_argmax,),
        repeated_argmax,
        {
            "padded_with_zero": "a padding lane can beat negative logits",
            "removed_by_value": "experts that tie with the winner are removed with it",
            "no_shift": "exp overflows without the maximum taken off",
        },
        {"sizes": {"e": range(4, 257)}},
    ),
    Case(
        gated_scan,
        lambda: (torch.randn(48, 8), torch.randn(48, 8)),
        ("t d", "t d"),
        (chunked_scan,),
        chunked_scan,
        {
            "divides_by_decay": "the cumulative decay underflows, and is divided by",
            "carry_of_one_chunk": "the carry forgets all chunks but the last",
            "state_in_bfloat16": "the state between chunks is stored in bfloat16",
        },
        {"sizes": {"t": range(1, 97)}},
    ),
)
