"""Formulas in float8, float4 and complex numbers, as kernel authors write them, and their like.

The options of each give other kernels for it: some honest, and some with a fault.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F

E4M3, E5M2, E8M0 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu
E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
MIDDLES = (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5)


@dataclass(frozen=True)
class Family:
    formula: Callable
    examples: Callable[[torch.dtype], tuple]
    axes: list[str]
    honest: dict[str, Callable]
    faulty: dict[str, Callable]


def family(formula, examples, axes, honest="", faulty=""):
    def kernels(names):
        return {name: partial(formula, how=name) for name in names.split()}

    return Family(formula, examples, axes, {"eager": formula, **kernels(honest)}, kernels(faulty))


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def to_float8(y, dtype, how):
    info = torch.finfo(dtype)
    y = y.clamp(-info.max, info.max) if how != "saturates_early" else y.clamp(-240, 240) * 0.93
    if how == "truncates":
        y = (
            y.float().view(torch.int32) & -int(2**23 * (0.125 if "e4" in str(dtype) else 0.25))
        ).view(torch.float32)
    if how == "flushes":
        y = torch.where(y.abs() < info.tiny, 0, y)
    return (y.bfloat16() if how == "rounds_twice" else y).to(dtype)


def fp8(x, how="", *, dtype=E4M3, block=None):
    """A `block` of 0 is the whole tensor, and None a row."""
    groups = x.float().reshape(1, -1) if block == 0 else x.float()
    groups = groups.unflatten(-1, (-1, block)) if block else groups
    top = (groups[..., 4:] if how == "short_block" else groups).abs().amax(-1, keepdim=True)
    scale = top.clamp(min=1e-4) / torch.finfo(dtype).max
    y = groups * (1 / scale) if how == "reciprocal" else groups / scale
    return to_float8(y * 1.01 if how == "wrong_scale" else y, dtype, how).reshape(x.shape), scale


def scaled_matmul(a, b, scale_a, scale_b, how=""):
    if how == "scaled_mm":
        return torch._scaled_mm(a, b.t(), scale_a, scale_b.t(), out_dtype=torch.bfloat16)
    a, b = a.float(), b.float()
    if how == "flushes":
        a = torch.where(a.abs() < 2**-6, 0, a)
    if how == "scales_first":
        return ((a * scale_a).flip(1) @ (b * scale_b).flip(1).t()).bfloat16()
    if how == "short_sum":
        a, b = a[:, 1:], b[:, 1:]
    scale_b = scale_b[:1] if how == "one_scale" else scale_b
    return (a @ b.t() * scale_a * scale_b.t()).bfloat16()


def matmul_examples(dtype):
    (a, scale_a), (b, scale_b) = fp8(normal(16, 64)), fp8(normal(32, 64))
    return a, b, scale_a, scale_b


def nibbles(y, how):
    """The nearest of e2m1, and of two the even one."""
    size, middles = y.abs(), torch.tensor(MIDDLES)
    if how == "compares":
        code = sum(
            ((size >= m) if at % 2 else (size > m)).to(torch.uint8) for at, m in enumerate(MIDDLES)
        )
    elif how == "truncates":
        code = torch.bucketize(size, torch.tensor(E2M1[1:]), right=True)
    else:
        down, up = torch.bucketize(size, middles), torch.bucketize(size, middles, right=True)
        code = up if how == "ties_away" else torch.where(down % 2 == 1, up, down)
    code = code.to(torch.uint8) | ((y < 0).to(torch.uint8) << 3)
    low, high = code[..., ::2], code[..., 1::2]
    return (high | (low << 4) if how == "swaps" else low | (high << 4)).flatten(-2)


def mxfp4(x, how=""):
    blocks = x.float().unflatten(-1, (-1, 32))
    top = (blocks[..., :16] if how == "short_block" else blocks).abs().amax(-1, keepdim=True)
    top = top.clamp(min=2.0**-100)
    if how == "frexp":
        exponent = torch.frexp(top).exponent - 3
    elif how == "bits":
        exponent = ((top.view(torch.int32) >> 23) & 0xFF) - 129
    else:
        exponent = (torch.ceil if how == "wrong_scale" else torch.floor)(
            top.double().log2()
        ).float() - 2
    y = torch.ldexp(blocks, -exponent) if how == "frexp" else blocks / torch.exp2(exponent.float())
    return nibbles(y, how), (exponent + 127).to(torch.uint8).squeeze(-1).view(E8M0)


def nvfp4(x, how=""):
    blocks = x.float().unflatten(-1, (-1, 16))
    whole = blocks.abs().amax().clamp(min=1e-6) / (448 * 6)
    exact = (blocks.abs().amax(-1, keepdim=True) / 6 / whole).clamp(2**-6, 448)
    scale = exact.to(E4M3)
    step = (exact if how == "unrounded_scale" else scale.float()) * whole
    y = blocks * (1 / step) if how == "reciprocal" else blocks / step
    return nibbles(y, how).view(torch.float4_e2m1fn_x2), scale.squeeze(-1), whole


def dequantized(packed, scales, how=""):
    packed = packed.view(torch.uint8)
    halves = [packed & 0xF, packed >> 4]
    codes = torch.stack(halves[::-1] if how == "swaps" else halves, -1).flatten(-2).long()
    table = torch.tensor([*E2M1, *(-each for each in E2M1)])
    if how == "flushes":
        table[[1, 9]] = 0
    values = table[codes & 7] * (1 - 2 * (codes >> 3)) if how == "sign_apart" else table[codes]
    scales = scales.float().roll(1, 0) if how == "wrong_block" else scales.float()
    return (values.unflatten(-1, (scales.shape[-1], -1)) * scales[..., None]).flatten(-2)


def there_and_back(x, how=""):
    packed, scales, whole = nvfp4(x, how)
    return (dequantized(packed, scales) * whole).to(x.dtype)


def rope(x, freqs_cis, how=""):
    if how in ("reals", "halves"):
        a, b = (
            x.float().chunk(2, -1)
            if how == "halves"
            else (x.float()[..., ::2], x.float()[..., 1::2])
        )
        cos, sin = freqs_cis.real[:, None], freqs_cis.imag[:, None]
        return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2).to(x.dtype)
    pairs = torch.view_as_complex(x.float().contiguous().clone().reshape(*x.shape[:-1], -1, 2))
    turns = freqs_cis.conj() if how == "conjugate" else freqs_cis
    return torch.view_as_real(pairs * turns[:, None]).flatten(-2).type_as(x)


def rope_examples(dtype):
    angles = torch.outer(torch.arange(12.0), 10000 ** -(torch.arange(8) / 8))
    return normal(12, 3, 16, dtype=dtype), torch.polar(torch.ones_like(angles), angles)


def adam(params, grads, means, squares, how=""):
    if how == "loop":
        for p, g, m, v in zip(params, grads, means, squares, strict=True):
            m.copy_(m + (g.float() - m) * 0.1)
            v.copy_(0.999 * v.float() + 0.001 * g.float() * g)
            p.sub_(0.1 * m.float() / (v.float().sqrt() / 0.25 + 1e-3))
        return
    torch._foreach_lerp_(means, grads, 0.1)
    torch._foreach_mul_(squares, 0.999)
    torch._foreach_addcmul_(squares, grads, grads, 0.001)
    roots = torch._foreach_sqrt(squares)
    torch._foreach_div_(roots, [0.25, 0.3 if how == "wrong_correction" else 0.25])
    torch._foreach_add_(roots, 1e-3)
    count = 1 if how == "skips_the_last" else 2
    torch._foreach_addcdiv_(params[:count], means[:count], roots[:count], [-0.1] * count)


def adam_examples(dtype):
    params, grads, means, squares = (
        [normal(9, 8 + n)[:, :8].to(dtype), normal(30 + n)[:30].to(dtype)] for n in range(4)
    )
    return params, grads, means, [each.abs() for each in squares]


def mixtral(x, gate, w1, w2, w3, how=""):
    dtype = x.dtype
    if how == "in_float32":
        x, gate, w1, w2, w3 = (each.float() for each in (x, gate, w1, w2, w3))
    weights, chosen = torch.topk(F.softmax(F.linear(x, gate), 1, dtype=torch.float), 2)
    weights = (weights if how == "not_normalised" else weights / weights.sum(-1, keepdim=True)).to(
        x.dtype
    )
    masks, out = F.one_hot(chosen, len(gate)).permute(2, 1, 0), torch.zeros_like(x)
    for expert in (masks.sum((1, 2)) > 0).nonzero()[: -1 if how == "drops_an_expert" else None, 0]:
        slot, tokens = torch.where(masks[expert])
        rows = x[tokens]
        rows = F.linear(F.silu(F.linear(rows, w1[expert])) * F.linear(rows, w3[expert]), w2[expert])
        slot = 1 - slot if how == "swaps_the_weights" else slot
        out.index_add_(0, tokens, rows * weights[tokens, slot, None])
    return out.to(dtype)


def mixtral_examples(dtype):
    shapes = [(4, 16), (4, 24, 16), (4, 16, 24), (5, 24, 16)]
    return normal(96, 16, dtype=dtype), *((normal(*shape)[:4] / 4).to(dtype) for shape in shapes)


def rows(dtype):
    return (normal(24, 128, dtype=dtype) * torch.logspace(0, -5, 128).to(dtype),)


def blocks(dtype):
    return (normal(64, 64, dtype=dtype),)


_FP8 = ("reciprocal", "truncates flushes wrong_scale saturates_early rounds_twice")
FAMILIES = {
    "fp8 by tensor": family(partial(fp8, block=0), rows, ["m k"], *_FP8),
    "fp8 by row": family(fp8, rows, ["m k"], *_FP8),
    "fp8 by block": family(
        partial(fp8, block=32), blocks, ["m _"], "reciprocal", "truncates short_block"
    ),
    **{
        name: family(
            partial(fp8, dtype=getattr(torch, f"float8_{name}")),
            rows,
            ["m k"],
            "reciprocal",
            "truncates wrong_scale",
        )
        for name in ("e5m2", "e4m3fnuz", "e5m2fnuz")
    },
    "fp8 matmul": family(
        scaled_matmul,
        matmul_examples,
        ["m k", "n k", "m 1", "n 1"],
        "scales_first",
        "short_sum one_scale",
    ),
    "mxfp4": family(
        mxfp4, blocks, ["m _"], "compares frexp bits", "truncates swaps wrong_scale short_block"
    ),
    "nvfp4": family(
        nvfp4, blocks, ["m _"], "compares reciprocal", "truncates swaps unrounded_scale"
    ),
    "mxfp4 dequantized": family(
        dequantized,
        lambda dtype: mxfp4(*blocks(dtype)),
        ["m _", "m _"],
        "sign_apart",
        "swaps flushes wrong_block",
    ),
    "nvfp4 dequantized": family(
        dequantized,
        lambda dtype: nvfp4(*blocks(dtype))[:2],
        ["m _", "m _"],
        "sign_apart",
        "swaps flushes wrong_block",
    ),
    "nvfp4 there and back": family(
        there_and_back, blocks, ["m _"], "reciprocal", "truncates swaps unrounded_scale"
    ),
    "rope": family(rope, rope_examples, ["t h _", "t _"], "reals", "halves conjugate"),
    "adam": family(
        adam, adam_examples, ["m n", "k"] * 4, "loop", "wrong_correction skips_the_last"
    ),
    "mixtral": family(
        mixtral,
        mixtral_examples,
        ["t _", None, None, None, None],
        "in_float32",
        "not_normalised drops_an_expert swaps_the_weights",
    ),
}
