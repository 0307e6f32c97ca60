"""SwiGLU, rotary embedding and an AdamW step."""

import math

import torch
import torch.nn.functional as F

from benchmarks.formulas.held_out.case import Case, Tensor, tiles


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return (F.silu(gate.float()) * up.float()).to(gate.dtype)


def swiglu_fused(gate: Tensor, up: Tensor, fault: str = "") -> Tensor:
    if fault == "assumes contiguous":
        memory = up.new_empty(0).set_(up.untyped_storage())
        offsets = up.storage_offset() + torch.arange(up.numel())
        up = memory[offsets % len(memory)].view(up.shape)
    g = gate.float()
    sigmoid = g.exp() / (1 + g.exp()) if fault == "exp overflows" else 1 / (1 + (-g).exp())
    out = g * sigmoid * up.float()
    if fault == "truncating store":
        out = (out.view(torch.int32) & -0x10000).view(torch.float32)
    return out.to(gate.dtype)


def swiglu_tiled(gate: Tensor, up: Tensor) -> Tensor:
    out = gate.new_empty(gate.shape)
    for tile in tiles(gate.shape[-1], 1024):
        g = gate[:, tile].float()
        out[:, tile] = g * torch.sigmoid(g) * up[:, tile].float()
    return out


def rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.float().chunk(2, -1)
    turned = torch.cat((-second, first), -1)
    cos, sin = torch.cat((cos, cos), -1)[:, None], torch.cat((sin, sin), -1)[:, None]
    return (x.float() * cos + turned * sin).to(x.dtype)


def rotary_examples() -> tuple[Tensor, ...]:
    angles = torch.outer(torch.arange(32.0), 10000 ** (-torch.arange(32.0) / 32))
    return torch.randn(32, 8, 64).half(), angles.cos(), angles.sin()


def rotary_halves(x: Tensor, cos: Tensor, sin: Tensor, fault: str = "") -> Tensor:
    half = cos.shape[-1]
    low, high = slice(0, half), slice(half, None)
    if fault == "interleaved pairs":
        low, high = slice(0, None, 2), slice(1, None, 2)
    heads = x.shape[1] // 4 * 4 if fault == "last heads skipped" else x.shape[1]
    dtype = x.dtype if fault == "float16 arithmetic" else torch.float32
    a, b = x[:, :heads, low].to(dtype), x[:, :heads, high].to(dtype)
    c, s = cos[:, None].to(dtype), sin[:, None].to(dtype)
    out = x.clone(memory_format=torch.contiguous_format)
    out[:, :heads, low], out[:, :heads, high] = a * c - b * s, b * c + a * s
    return out


def rotary_complex(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    z = torch.complex(*x.float().chunk(2, -1)) * torch.complex(cos, sin)[:, None]
    return torch.cat((z.real, z.imag), -1).to(x.dtype)


RATE, BETA1, BETA2, EPS, DECAY, STEP = 1e-3, 0.9, 0.999, 1e-8, 0.01, 10


def adamw(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    m = BETA1 * m + (1 - BETA1) * g
    v = BETA2 * v + (1 - BETA2) * g * g
    update = m / (1 - BETA1**STEP) / ((v / (1 - BETA2**STEP)).sqrt() + EPS)
    return p * (1 - RATE * DECAY) - RATE * update, m, v


def adamw_fused(p: Tensor, g: Tensor, m: Tensor, v: Tensor, fault: str = "") -> tuple[Tensor, ...]:
    step = STEP + 1 if fault == "step off by one" else STEP
    size, root = RATE / (1 - BETA1**step), math.sqrt(1 - BETA2**step)
    if fault == "bfloat16 gradient":
        g = g.bfloat16().float()
    m = torch.add(m * BETA1, g, alpha=1 - BETA1)
    v = torch.addcmul(v * BETA2, g, g, value=1 - BETA2)
    scale = (v.sqrt() + EPS) / root if fault == "eps before correction" else v.sqrt() / root + EPS
    return p * (1 - RATE * DECAY) - size * (m / scale), m, v


def adamw_in_double(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    return tuple(x.float() for x in adamw_fused(p.double(), g.double(), m.double(), v.double()))


CASES = (
    Case(
        swiglu,
        lambda: (torch.randn(16, 512).bfloat16(), torch.randn(16, 512).bfloat16()),
        ("rows cols", "rows cols"),
        (swiglu_fused, swiglu_tiled),
        swiglu_fused,
        {
            "exp overflows": "exp(g) / (1 + exp(g)) is NaN for a gate above 88.7",
            "assumes contiguous": "reads the wrong elements of a view, such as a chunk",
            "truncating store": "rounds towards zero, which biases and doubles the error",
        },
    ),
    Case(
        rotary,
        rotary_examples,
        ("seq heads _", "seq _", "seq _"),
        (rotary_halves, rotary_complex),
        rotary_halves,
        {
            "interleaved pairs": "rotates neighbours, where the formula pairs the two halves",
            "last heads skipped": "the grid is heads // 4, so up to three heads are not rotated",
            "float16 arithmetic": "rounds the float32 tables and both products to float16",
        },
    ),
    Case(
        adamw,
        lambda: (torch.randn(4096), torch.randn(4096), torch.randn(4096), torch.rand(4096)),
        ("n", "n", "n", "n"),
        (adamw_fused, adamw_in_double),
        adamw_fused,
        {
            "step off by one": "both bias corrections are those of the next step",
            "eps before correction": "eps is ten times too large, which damps tiny gradients",
            "bfloat16 gradient": "a float32 gradient passes through a bfloat16 buffer",
        },
    ),
)
