"""Flash attention with its backward pass, paged decoding and rotary embeddings."""

import math
from typing import Any

import torch

from benchmarks.formulas.held_out.case import Case, Tensor, tiles

BLOCK = 64
GROUP = 2
PAGE = 16
POOL = 12


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    k, v = k.repeat_interleave(GROUP, 0), v.repeat_interleave(GROUP, 0)
    scores = (q.float() @ k.float().mT) * q.shape[-1] ** -0.5
    future = torch.ones(q.shape[1], q.shape[1], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -math.inf).softmax(-1).to(q.dtype) @ v


def _scores(q: Tensor, k: Tensor, keys: slice) -> Tensor:
    scores = q.float() @ k[:, keys].float().mT * q.shape[-1] ** -0.5
    visible = torch.arange(q.shape[1])[:, None] >= torch.arange(keys.start, keys.stop)
    return torch.where(visible, scores, -math.inf)


class _Flash(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, fault: str) -> Tensor:
        heads = torch.arange(q.shape[0]) // GROUP
        k, v = k[heads], v[heads]
        top = torch.full((*q.shape[:2], 1), -math.inf)
        total, acc = torch.zeros_like(top), torch.zeros(q.shape)
        for keys in tiles(q.shape[1], BLOCK):
            scores = _scores(q, k, keys)
            if fault == "scores_in_half":
                scores = (scores * q.shape[-1] ** 0.5).half().float() * q.shape[-1] ** -0.5
            new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
            p, alpha = (scores - new_top).exp(), (top - new_top).exp()
            total = total * alpha + p.sum(-1, keepdim=True)
            acc = acc if fault == "no_rescale" else acc * alpha
            acc, top = acc + p.to(v.dtype).float() @ v[:, keys].float(), new_top
        out, lse = (acc / total).to(q.dtype), top + total.log()
        ctx.save_for_backward(q, k, v, out, lse.half() if fault == "lse_in_half" else lse)
        ctx.fault = fault
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        q, k, v, out, lse = ctx.saved_tensors
        grad, scale = grad.float(), q.shape[-1] ** -0.5
        delta = (grad * out.float()).sum(-1, keepdim=True)
        dq, dk, dv = torch.zeros(q.shape), torch.zeros(k.shape), torch.zeros(v.shape)
        for keys in tiles(q.shape[1], BLOCK):
            p = (_scores(q, k, keys) - lse).exp()
            dv[:, keys] = p.to(q.dtype).float().mT @ grad
            ds = (p * (grad @ v[:, keys].float().mT - delta)).to(q.dtype).float()
            dq += ds @ k[:, keys].float() * scale
            dk[:, keys] = ds.mT @ q.float() * scale
        dk, dv = dk.unflatten(0, (-1, GROUP)), dv.unflatten(0, (-1, GROUP))
        dk = dk[:, -1] if ctx.fault == "dk_overwritten" else dk.sum(1)
        return dq.to(q.dtype), dk.to(q.dtype), dv.sum(1).to(q.dtype), None


def flash(q: Tensor, k: Tensor, v: Tensor, fault: str = "") -> Tensor:
    return _Flash.apply(q, k, v, fault)


def paged_decode(q: Tensor, k: Tensor, v: Tensor, table: Tensor, used: Tensor) -> Tensor:
    keys, values = k[table].flatten(1, 2).float(), v[table].flatten(1, 2).float()
    unused = torch.arange(keys.shape[1]) >= used[:, None]
    scores = (keys * q.float()[:, None]).sum(-1) * q.shape[-1] ** -0.5
    p = scores.masked_fill(unused, -math.inf).softmax(-1)
    return (p[..., None] * values.masked_fill(unused[..., None], 0)).sum(1).to(q.dtype)


def split_pages(
    q: Tensor, k: Tensor, v: Tensor, table: Tensor, used: Tensor, fault: str = ""
) -> Tensor:
    """One program for each page, and a second pass that merges them."""
    slots = torch.arange(table.shape[1] * PAGE).view(-1, PAGE)
    live = slots < used[:, None, None] + (fault == "one_slot_too_many")
    scores = (k[table].float() @ q.float()[:, None, :, None])[..., 0] * q.shape[-1] ** -0.5
    scores = torch.where(live, scores, -math.inf)
    values = v[table].float()
    if fault != "values_unmasked":
        values = torch.where(live[..., None], values, 0)
    top = scores.amax(-1, keepdim=True)
    p = (scores - (top if fault == "empty_split" else top.masked_fill(top.isneginf(), 0))).exp()
    weight = (top - top.amax(1, keepdim=True)).exp()
    acc = ((p[:, :, None] @ values)[:, :, 0] * weight).sum(1)
    return (acc / (p.sum(-1, keepdim=True) * weight).sum(1)).to(q.dtype)


def _paged_examples() -> tuple[Tensor, ...]:
    q, k, v = (torch.randn(s).bfloat16() for s in [(3, 32), (POOL, PAGE, 32), (POOL, PAGE, 32)])
    return q, k, v, torch.randperm(POOL).view(3, 4), torch.tensor([64, 50, 57])


def _table(lengths: Any, generator: Any) -> Tensor:
    return torch.randint(POOL, (lengths["b"], lengths["p"]), generator=generator)


def _used(lengths: Any, generator: Any) -> Tensor:
    return torch.randint(1, lengths["p"] * PAGE + 1, (lengths["b"],), generator=generator)


def _frequencies(half: int) -> Tensor:
    return 10000.0 ** (-torch.arange(half).float() / half)


def rope_in_place(x: Tensor, positions: Tensor) -> Tensor:
    angles = positions.float()[:, None, None] * _frequencies(x.shape[-1] // 2)
    a, b = x.float().chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return x.copy_(torch.cat([a * cos - b * sin, b * cos + a * sin], -1))


def rotate(x: Tensor, positions: Tensor, fault: str = "") -> Tensor:
    tokens, heads, half = x.shape[0], x.shape[1], x.shape[2] // 2
    strides = x.stride()
    if fault == "token_stride_assumed":
        strides = (heads * strides[1], *strides[1:])
    first, second = (
        x.as_strided((tokens, heads, half), strides, x.storage_offset() + start * strides[2])
        for start in (0, half)
    )
    frequencies = _frequencies(half)
    if fault == "frequencies_in_half":
        frequencies = frequencies.half().float()
    if fault == "row_for_position":
        positions = torch.arange(tokens)
    angles = positions.float()[:, None, None] * frequencies
    a, b, cos, sin = first.float(), second.float(), angles.cos(), angles.sin()
    low, high = a * cos - b * sin, b * cos + a * sin
    first.copy_(low)
    second.copy_(high)
    return x


def _positions(lengths: Any, generator: Any) -> Tensor:
    return torch.randint(8192, (lengths["t"],), generator=generator)


CASES = (
    Case(
        causal_attention,
        lambda: tuple(torch.randn(h, 128, 32).half().requires_grad_() for h in (4, 2, 2)),
        ("_ s d", "_ s d", "_ s d"),
        (flash,),
        flash,
        {
            "no_rescale": "the accumulator is not rescaled when the running maximum grows",
            "scores_in_half": "q k is rounded to float16 before scaling, and can overflow",
            "lse_in_half": "the log-sum-exp is saved for the backward pass in float16",
            "dk_overwritten": "the heads of a group store dk over one another",
        },
        {"sizes": {"s": range(1, 257), "d": (16, 32, 64)}},
    ),
    Case(
        paged_decode,
        _paged_examples,
        ("b d", "_ _ d", "_ _ d", "b p", "b"),
        (split_pages,),
        split_pages,
        {
            "one_slot_too_many": "the mask has <= for <",
            "values_unmasked": "a NaN in an unused slot of the cache reaches the result",
            "empty_split": "a split with no token computes -inf - -inf",
        },
        {"sizes": {"d": (32, 64, 128), "p": range(1, 33)}, "draw": {3: _table, 4: _used}},
    ),
    Case(
        rope_in_place,
        lambda: (torch.randn(16, 4, 32).half(), torch.arange(16)),
        ("t h d", "t"),
        (rotate,),
        rotate,
        {
            "token_stride_assumed": "wrong for a slice of a fused qkv tensor",
            "frequencies_in_half": "the frequencies were cast to float16 with the model",
            "row_for_position": "the row's number stands for its position",
        },
        {"sizes": {"d": (32, 64, 128)}, "draw": {1: _positions}},
    ),
)
