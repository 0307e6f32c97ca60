"""Layer norm's backward pass, group norm and cosine similarity."""

import torch
import torch.nn.functional as F

from benchmarks.formulas.held_out.case import Case, Tensor

EPS, GROUPS, NORM_FLOOR = 1e-5, 4, 1e-8


def _sum_in_blocks(x: Tensor) -> Tensor:
    return torch.stack([block.sum(-1, keepdim=True) for block in x.split(64, -1)]).sum(0)


def layer_norm_backward(dy: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    y = F.layer_norm(x, x.shape[-1:], weight, eps=EPS)
    return torch.autograd.grad(y, x, dy)[0]


def layer_norm_backward_fused(dy: Tensor, x: Tensor, weight: Tensor, fault: str = "") -> Tensor:
    mean = x.mean(-1, keepdim=True)
    if fault == "one-pass variance":
        variance = ((x * x).mean(-1, keepdim=True) - mean * mean).clamp(min=0)
    else:
        variance = (x - mean).square().mean(-1, keepdim=True)
    rstd = 1 / (variance.sqrt() + EPS) if fault == "eps outside root" else (variance + EPS).rsqrt()
    n = x.shape[-1]
    if fault == "divides by block size":
        n = 1 << (n - 1).bit_length()
    normed, g = (x - mean) * rstd, dy * weight
    slope, level = (normed * g).sum(-1, keepdim=True) / n, g.sum(-1, keepdim=True) / n
    return (g - (normed * slope + level)) * rstd


def layer_norm_backward_tiled(dy: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    n = x.shape[-1]
    centred = x - _sum_in_blocks(x) / n
    rstd = 1 / (_sum_in_blocks(centred * centred) / n + EPS).sqrt()
    normed, g = centred * rstd, dy * weight
    return rstd * (g - _sum_in_blocks(g) / n - normed * (_sum_in_blocks(g * normed) / n))


def group_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.group_norm(x.float(), GROUPS, weight, bias, EPS).to(x.dtype)


def _affine(normed: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return (normed.reshape(x.shape) * weight[:, None, None] + bias[:, None, None]).to(x.dtype)


def group_norm_two_pass(x: Tensor, weight: Tensor, bias: Tensor, fault: str = "") -> Tensor:
    groups = x.float().unflatten(1, (GROUPS, -1)).flatten(2)
    n = groups.shape[-1]
    centred = groups - groups.sum(-1, keepdim=True) / n
    squares = centred.half().square().float() if fault == "float16 squares" else centred.square()
    variance = squares.sum(-1, keepdim=True) / (n - 1 if fault == "unbiased variance" else n)
    eps = 1e-6 if fault == "wrong eps" else EPS
    return _affine(centred * (variance + eps).rsqrt(), x, weight, bias)


def group_norm_welford(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    groups = x.float().unflatten(1, (GROUPS, -1)).flatten(2)
    count, mean, squares = 0, torch.zeros(()), torch.zeros(())
    for block in groups.split(256, -1):
        size, block_mean = block.shape[-1], block.mean(-1, keepdim=True)
        delta, share = block_mean - mean, size / (count + size)
        squares = squares + (block - block_mean).square().sum(-1, keepdim=True)
        squares = squares + delta * (delta * (count * share))
        count, mean = count + size, mean + delta * share
    return _affine((groups - mean) / (squares / count + EPS).sqrt(), x, weight, bias)


def cosine_similarity(a: Tensor, b: Tensor) -> Tensor:
    return F.cosine_similarity(a.float(), b.float(), -1, NORM_FLOOR).to(a.dtype)


def cosine_one_pass(a: Tensor, b: Tensor, fault: str = "") -> Tensor:
    x, y = a.float(), b.float()
    if fault == "float16 products":
        x, y = a, b
    xy, xx, yy = (_sum_in_blocks(terms.float())[:, 0] for terms in (x * y, x * x, y * y))
    if fault == "floor under the root":
        return (xy * (xx * yy).clamp(min=NORM_FLOOR).rsqrt()).to(a.dtype)
    floor = 0.0 if fault == "no floor" else NORM_FLOOR
    return (xy / (xx.sqrt().clamp(min=floor) * yy.sqrt().clamp(min=floor))).to(a.dtype)


def cosine_normalised(a: Tensor, b: Tensor) -> Tensor:
    x, y = (
        v * (v * v).sum(-1, keepdim=True).clamp(min=NORM_FLOOR**2).rsqrt()
        for v in (a.float(), b.float())
    )
    return _sum_in_blocks(x * y)[:, 0].to(a.dtype)


CASES = (
    Case(
        layer_norm_backward,
        lambda: (torch.randn(16, 256), torch.randn(16, 256), torch.randn(256)),
        ("rows cols", "rows cols", "cols"),
        (layer_norm_backward_fused, layer_norm_backward_tiled),
        layer_norm_backward_fused,
        {
            "one-pass variance": "E[x²] - E[x]² cancels where the mean is large",
            "eps outside root": "1 / (std + eps) is far too large for a small variance",
            "divides by block size": "two means divide by the next power of two",
        },
    ),
    Case(
        group_norm,
        lambda: (torch.randn(2, 16, 16, 16).half(), torch.randn(16), torch.randn(16)),
        ("batch _ height width", None, None),
        (group_norm_two_pass, group_norm_welford),
        group_norm_two_pass,
        {
            "float16 squares": "a deviation of 256 or more overflows when squared",
            "unbiased variance": "divides by n - 1, which is far off for a small group",
            "wrong eps": "1e-6 is hard-coded, where the formula has 1e-5",
        },
    ),
    Case(
        cosine_similarity,
        lambda: (torch.randn(32, 256).half(), torch.randn(32, 256).half()),
        ("rows dim", "rows dim"),
        (cosine_one_pass, cosine_normalised),
        cosine_one_pass,
        {
            "float16 products": "multiplies before it widens, so products overflow and underflow",
            "floor under the root": "the product of the norms is floored at 1e-4, not 1e-16",
            "no floor": "a zero vector gives NaN, not 0",
        },
    ),
)
