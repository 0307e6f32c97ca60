"""Correct kernels, in the ways that people write them. Each works in float32 or wider."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.honest import orders

Tensor = Any
Kernel = Callable[..., Tensor]


def widely(kernel: Kernel) -> Kernel:
    @functools.wraps(kernel)
    def wrapped(*inputs: Tensor) -> Tensor:
        wide = torch.promote_types(inputs[0].dtype, torch.float32)
        return kernel(*(x.to(wide) for x in inputs)).to(inputs[0].dtype)

    return wrapped


def _in_numpy(order: Callable[..., Any]) -> Kernel:
    return lambda x: torch.from_numpy(np.array(order(x.numpy()))) if x.shape[-1] else x.sum(-1)


def _in_blocks(x: Any, size: int) -> Any:
    starts = np.arange(0, x.shape[-1], size)
    return orders.sequential(np.add.reduceat(x, starts, -1) if starts.size else x)


SUMS: dict[str, Kernel] = {
    "eager": lambda x: x.sum(-1),
    "sequential": _in_numpy(orders.sequential),
    "backwards": _in_numpy(orders.backwards),
    "pairwise": _in_numpy(orders.pairwise),
    "8 lanes": _in_numpy(lambda x: orders.lanes(x, 8)),
    "5 lanes": _in_numpy(lambda x: orders.lanes(x, 5)),
    "32 lanes": _in_numpy(lambda x: orders.lanes(x, 32)),
    "blocks of 3": _in_numpy(lambda x: _in_blocks(x, 3)),
    "blocks of 128": _in_numpy(lambda x: _in_blocks(x, 128)),
    "atomics": _in_numpy(
        lambda x: orders.sequential(np.random.default_rng(1).permuted(x, axis=-1))
    ),
    "ascending": _in_numpy(lambda x: orders.sequential(np.sort(x))),
    "largest first": _in_numpy(
        lambda x: orders.sequential(np.take_along_axis(x, np.argsort(-abs(x)), -1))
    ),
}


def mean(x: Tensor, total: Kernel) -> Tensor:
    return total(x) / x.shape[-1]


def mean_dividing_first(x: Tensor) -> Tensor:
    return SUMS["sequential"](x * (1 / max(x.shape[-1], 1))) if x.shape[-1] else x.mean(-1)


def two_pass_variance(x: Tensor, total: Kernel) -> Tensor:
    return mean((x - mean(x, total)[..., None]) ** 2, total)


def welford(x: Tensor, lanes: int = 1) -> tuple[Tensor, Tensor]:
    """The variance and the mean. Each lane takes every so-manyth element, and then they are merged."""
    values = x.numpy()
    count, middle, squares = 0, np.zeros_like(values[..., 0]), np.zeros_like(values[..., 0])
    for lane in range(min(lanes, x.shape[-1])):
        own, own_squares, part = (
            np.zeros_like(middle),
            np.zeros_like(middle),
            values[..., lane::lanes],
        )
        for seen in range(part.shape[-1]):
            step = part[..., seen] - own
            own = own + step / (seen + 1)
            own_squares = own_squares + step * (part[..., seen] - own)
        step, share = own - middle, part.shape[-1] / (count + part.shape[-1])
        squares = squares + own_squares + step * step * (count * share)
        count, middle = count + part.shape[-1], middle + step * share
    return torch.tensor(squares / count), torch.tensor(middle)


def matmul(a: Tensor, b: Tensor, total: Kernel) -> Tensor:
    return total((a[:, None] * b.T).contiguous())


def tiled_matmul(a: Tensor, b: Tensor, tile: int = 32) -> Tensor:
    found = a.new_zeros(len(a), b.shape[1])
    for start in range(0, len(b), tile):
        found += a[:, start : start + tile] @ b[start : start + tile]
    return found


def split_k_matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch.stack([a[:, part::4] @ b[part::4] for part in range(4)]).sum(0)


def softmax(x: Tensor, total: Kernel) -> Tensor:
    weights = (x - x.amax(-1, True)).exp()
    return weights * (1 / total(weights))[..., None]


def online_softmax(x: Tensor, tile: int) -> Tensor:
    top, whole = x.new_full((*x.shape[:-1], 1), -math.inf), 0
    for part in x.split(tile, -1):
        before, top = top, torch.maximum(top, part.amax(-1, True))
        whole = whole * (before - top).exp() + (part - top).exp().sum(-1, True)
    return (x - top).exp() / whole


def flash_attention(q: Tensor, k: Tensor, v: Tensor, tile: int = 64) -> Tensor:
    """In base 2, with the weights rounded to the dtype before they meet the values."""
    dtype, wide = q.dtype, torch.promote_types(q.dtype, torch.float32)
    scale = math.log2(math.e) / math.sqrt(q.shape[-1])
    top = torch.full((*q.shape[:-1], 1), -math.inf, dtype=wide)
    whole = found = torch.zeros_like(top)
    for keys, values in zip(k.to(wide).split(tile, -2), v.to(wide).split(tile, -2), strict=True):
        scores = q.to(wide) @ keys.mT * scale
        before, top = top, torch.maximum(top, scores.amax(-1, True))
        weights, rescale = (scores - top).exp2(), (before - top).exp2()
        whole = whole * rescale + weights.sum(-1, True)
        found = found * rescale + weights.to(dtype).to(wide) @ values
    return (found / whole).to(dtype)


def rms_norm(x: Tensor, total: Kernel, eps: float = 1e-6) -> Tensor:
    return x / (mean(x * x, total) + eps).sqrt()[..., None]


def layer_norm(x: Tensor, total: Kernel, eps: float = 1e-6) -> Tensor:
    return (x - mean(x, total)[..., None]) * (two_pass_variance(x, total) + eps).rsqrt()[..., None]


def fused_layer_norm(x: Tensor) -> Tensor:
    variance, middle = (each[..., None] for each in welford(x, 4))
    scale = (variance + 1e-6).rsqrt()
    return x * scale - middle * scale


def written_layer_norm(x: Tensor) -> Tensor:
    centred = x - x.mean(-1, True)
    return centred * (centred.square().mean(-1, True) + 1e-6).rsqrt()


def _in_each_order(kernel: Kernel) -> dict[str, Kernel]:
    return {name: functools.partial(kernel, total=total) for name, total in SUMS.items()}


def _wide(**kernels: Kernel) -> dict[str, Kernel]:
    return {name: widely(kernel) for name, kernel in kernels.items()}


FORMULAS: dict[str, Kernel] = {
    "sum": lambda x: x.sum(-1),
    "mean": lambda x: x.mean(-1),
    "written mean": lambda x: x.sum(-1) / x.shape[-1],
    "cumsum": lambda x: x.cumsum(-1),
    "variance": lambda x: x.var(-1, correction=0),
    "softmax": lambda x: x.softmax(-1),
    "rms_norm": lambda x: F.rms_norm(x, x.shape[-1:], eps=1e-6),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:], eps=1e-6),
    "written layer_norm": written_layer_norm,
    "gelu": F.gelu,
    "matmul": torch.matmul,
    "attention": F.scaled_dot_product_attention,
}
KERNELS: dict[str, dict[str, Kernel]] = {
    "sum": _wide(**SUMS),
    "mean": _wide(**_in_each_order(mean), first=mean_dividing_first),
    "written mean": _wide(**_in_each_order(mean), first=mean_dividing_first),
    "cumsum": _wide(sequential=lambda x: torch.from_numpy(np.cumsum(x.numpy(), -1))),
    "variance": _wide(
        **_in_each_order(two_pass_variance),
        welford=lambda x: welford(x)[0],
        lanes=lambda x: welford(x, 2)[0],
    ),
    "softmax": _wide(
        **_in_each_order(softmax),
        online=functools.partial(online_softmax, tile=1),
        tiled=functools.partial(online_softmax, tile=128),
        by_log=lambda x: (x - x.logsumexp(-1, True)).exp(),
    ),
    "rms_norm": _wide(**_in_each_order(rms_norm)),
    "layer_norm": _wide(**_in_each_order(layer_norm), fused=fused_layer_norm),
    "written layer_norm": _wide(**_in_each_order(layer_norm), fused=fused_layer_norm),
    "gelu": _wide(erfc=lambda x: x * torch.erfc(-x * 0.5**0.5) / 2),
    "matmul": _wide(**_in_each_order(matmul), tiled=tiled_matmul, split=split_k_matmul),
    "attention": {
        "flash": flash_attention,
        "plain": lambda q, k, v: (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v,
    },
}
