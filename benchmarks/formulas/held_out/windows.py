"""A causal depthwise convolution and sliding-window attention."""

import math

import torch
import torch.nn.functional as F

from benchmarks.formulas.held_out.case import Case, Tensor, tiles

WINDOW = 48


def depthwise_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    padded = F.pad(x, (weight.shape[-1] - 1, 0))
    return F.conv1d(padded, weight[:, None], bias, groups=len(weight))


def _tf32(x: Tensor) -> Tensor:
    return (x.contiguous().view(torch.int32) & -0x2000).view(torch.float32)


def conv_tiled(x: Tensor, weight: Tensor, bias: Tensor, fault: str = "") -> Tensor:
    if fault == "tf32 operands":
        x, weight = _tf32(x), _tf32(weight)
    halo = weight.shape[-1] - 1
    padded = F.pad(x, (halo, 0), "replicate" if fault == "clamped index" else "constant")
    out = x.new_empty(x.shape)
    for tile in tiles(x.shape[-1], 512):
        block = padded[..., tile.start : tile.stop + halo].clone()
        if fault == "no halo":
            block[..., :halo] = 0
        total = bias[:, None]
        for tap in range(halo + 1):
            total = total + weight[:, tap, None] * block[..., tap : tap + tile.stop - tile.start]
        out[..., tile] = total
    return out


def conv_unfolded(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    taps = weight.shape[-1]
    patches = F.pad(x, (taps - 1, 0)).unfold(-1, taps, 1)
    return (patches * weight[:, None]).sum(-1) + bias[:, None]


def window_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    position = torch.arange(q.shape[-2])
    behind = position[:, None] - position
    scores = q.float() @ k.float().mT / math.sqrt(q.shape[-1])
    scores = scores.masked_fill((behind < 0) | (behind >= WINDOW), -math.inf)
    return (scores.softmax(-1) @ v.float()).to(q.dtype)


def attention_banded(q: Tensor, k: Tensor, v: Tensor, fault: str = "") -> Tensor:
    window = WINDOW + 1 if fault == "window off by one" else WINDOW
    position, out = torch.arange(q.shape[-2]), v.new_empty(v.shape)
    for rows in tiles(q.shape[-2], 32):
        band = slice(max(0, rows.start - window + 1), rows.stop)
        scores = q[:, rows].float() @ k[:, band].float().mT
        if fault == "float16 scores":
            scores = scores.half().float()
        behind = position[rows, None] - position[band]
        fill = -1e4 if fault == "finite mask" else -math.inf
        scores = (scores * q.shape[-1] ** -0.5).masked_fill((behind < 0) | (behind >= window), fill)
        p = (scores - scores.amax(-1, keepdim=True)).exp()
        out[:, rows] = p @ v[:, band].float() / p.sum(-1, keepdim=True)
    return out


def attention_online(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    position, scale = torch.arange(q.shape[-2]), math.log2(math.e) / math.sqrt(q.shape[-1])
    top = torch.full((*q.shape[:-1], 1), -math.inf)
    total, out = torch.zeros(top.shape), torch.zeros(v.shape)
    for keys in tiles(k.shape[-2], 64):
        behind = position[:, None] - position[keys]
        scores = q.float() @ k[:, keys].float().mT * scale
        scores = scores.masked_fill((behind < 0) | (behind >= WINDOW), -math.inf)
        new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
        shift = torch.where(new_top == -math.inf, 0.0, new_top)
        p, rescale = (scores - shift).exp2(), (top - shift).exp2()
        total = total * rescale + p.sum(-1, keepdim=True)
        out, top = out * rescale + p @ v[:, keys].float(), new_top
    return (out / total).to(q.dtype)


CASES = (
    Case(
        depthwise_conv,
        lambda: (torch.randn(2, 16, 128), torch.randn(16, 4), torch.randn(16)),
        ("batch channels length", "channels taps", "channels"),
        (conv_tiled, conv_unfolded),
        conv_tiled,
        {
            "no halo": "each tile of 512 starts from zeros, not from the tile before it",
            "clamped index": "positions before the start repeat the first element, not 0",
            "tf32 operands": "float32 operands are cut to 10 bits, and nobody declared it",
        },
    ),
    Case(
        window_attention,
        lambda: tuple(torch.randn(2, 96, 32).half() for _ in "qkv"),
        ("heads seq dim",) * 3,
        (attention_banded, attention_online),
        attention_banded,
        {
            "window off by one": "each query sees one key too many",
            "finite mask": "-1e4 lets masked keys win where the real scores are lower",
            "float16 scores": "scores are stored in float16, so large ones blur or overflow",
        },
    ),
)
