"""A split-K product, a product with 4-bit weights, and float8 quantization."""

from typing import Any

import torch

from benchmarks.formulas.held_out.case import Case, Tensor, tiles

SPLITS = 4
BLOCK = 32
GROUP = 32
FLOAT8_MAX = 448.0


def linear(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return (a.float() @ b.float() + bias.float()).to(a.dtype)


def split_k(a: Tensor, b: Tensor, bias: Tensor, fault: str = "") -> Tensor:
    depth = a.shape[1]
    share = depth // SPLITS if fault == "remainder_dropped" else -(-depth // SPLITS)
    if fault == "b_assumed_contiguous":
        b = b.as_strided(b.shape, (b.shape[1], 1))
    out = bias.float().expand(a.shape[0], -1)
    for split in range(SPLITS):
        part = slice(split * share, (split + 1) * share)
        out = out + a[:, part].float() @ b[part].float()
        if fault == "half_atomics":
            out = out.half().float()
    return out.to(a.dtype)


def serial_k(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    acc = torch.zeros(a.shape[0], b.shape[1])
    for part in tiles(a.shape[1], BLOCK):
        acc += a[:, part].float() @ b[part].float()
    return (acc + bias.float()).to(a.dtype)


def int4_linear(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    """`x` is (rows, groups, 32), `packed` (outputs, groups, 16) and `scales` (outputs, groups)."""
    codes = torch.stack([packed & 15, packed >> 4], -1).flatten(2)
    weight = (codes.to(x.dtype) - 8) * scales[..., None]
    return x.flatten(1) @ weight.flatten(1).T


def unpack_and_dot(x: Tensor, packed: Tensor, scales: Tensor, fault: str = "") -> Tensor:
    acc = torch.zeros(x.shape[0], packed.shape[0])
    for group in range(x.shape[1]):
        byte = packed[:, group].to(torch.int8 if fault == "signed_shift" else torch.int32)
        scale = scales[:, max(group - 1, 0) if fault == "stale_scale" else group, None]
        for lane, code in enumerate((byte & 15, byte >> 4)):
            weight = (code.to(x.dtype) - 8) * scale
            acc += x[:, group, lane::2].float() @ weight.float().T
            if fault == "half_accumulator":
                acc = acc.half().float()
    return acc.to(x.dtype)


def _int4_examples() -> tuple[Tensor, ...]:
    packed = torch.randint(256, (16, 4, GROUP // 2), dtype=torch.uint8)
    return torch.randn(8, 4, GROUP).half(), packed, (torch.rand(16, 4) * 0.02 + 0.01).half()


def _bytes(lengths: Any, generator: Any) -> Tensor:
    shape = (lengths["n"], lengths["g"], GROUP // 2)
    return torch.randint(256, shape, dtype=torch.uint8, generator=generator)


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-10) / FLOAT8_MAX
    return (x.float() / scale).clamp(-FLOAT8_MAX, FLOAT8_MAX).to(torch.float8_e4m3fn), scale


def two_passes(x: Tensor, fault: str = "") -> tuple[Tensor, Tensor]:
    top = torch.full((x.shape[0], 1), 0.0 if fault == "no_floor" else 1e-10)
    for columns in tiles(x.shape[1], 128):
        block = x[:, columns].float().abs().amax(-1, keepdim=True)
        top = block.clamp(min=1e-10) if fault == "last_block_max" else torch.maximum(top, block)
    scale = top / FLOAT8_MAX
    scaled = (x.float() / scale).clamp(-FLOAT8_MAX, FLOAT8_MAX)
    if fault == "rounded_twice":
        scaled = scaled.bfloat16()
    return scaled.to(torch.float8_e4m3fn), scale


def by_reciprocal(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(-1, keepdim=True).float().clamp(min=1e-10) * (1 / FLOAT8_MAX)
    scaled = (x.float() * (1 / scale)).clamp(-FLOAT8_MAX, FLOAT8_MAX)
    return scaled.to(torch.float8_e4m3fn), scale


CASES = (
    Case(
        linear,
        lambda: tuple(torch.randn(s).half() for s in [(16, 256), (256, 32), 32]),
        ("m k", "k n", "n"),
        (split_k, serial_k),
        split_k,
        {
            "remainder_dropped": "the splits' share of k is rounded down",
            "b_assumed_contiguous": "b's strides are ignored",
            "half_atomics": "the splits are added in the float16 result",
        },
    ),
    Case(
        int4_linear,
        _int4_examples,
        ("m g _", "n g _", "n g"),
        (unpack_and_dot,),
        unpack_and_dot,
        {
            "signed_shift": "the high nibble is shifted with its sign",
            "stale_scale": "the pointer to the scales advances a step late",
            "half_accumulator": "the accumulator is float16",
        },
        {"sizes": {"g": range(1, 129)}, "draw": {1: _bytes}},
    ),
    Case(
        quantize_rows,
        lambda: (torch.randn(16, 128).bfloat16(),),
        ("m n",),
        (two_passes, by_reciprocal),
        two_passes,
        {
            "no_floor": "a row of zeros is divided by zero",
            "last_block_max": "each block's maximum replaces the running one",
            "rounded_twice": "the scaled value passes through bfloat16",
        },
    ),
)
