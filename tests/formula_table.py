"""Formulas that between them use every rule, each with the shapes of its inputs.

A `+` before a shape makes the input positive, and a number after `<` makes it hold indices below that.
"""

import math

import torch
import torch.nn.functional as F


def gradient(function):
    """Of `function`, for each real input. The first input is the gradient of its result."""

    def formula(upstream, *inputs):
        leaves = [x.detach().requires_grad_() if x.is_floating_point() else x for x in inputs]
        result = function(*leaves)
        weights = upstream.flatten()[torch.arange(result.numel()) % upstream.numel()]
        reals = [x for x in leaves if x.requires_grad]
        return torch.autograd.grad(result, reals, weights.reshape(result.shape).to(result.dtype))

    return formula


def in_place(x, y):
    out = torch.zeros_like(x)
    out[:, ::2] = x[:, ::2] * 3
    out[1:] += y[1:].exp()
    out.t()[0].mul_(2)
    return out.relu_()


def rotary(x):
    angles = torch.arange(x.shape[0])[:, None] * 10000 ** (-torch.arange(0, 40, 2) / 40)
    a, b = x.chunk(2, -1)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def turned(x, angles):
    z = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    turns = torch.polar(angles[:, 20:].float().abs(), angles[:, :20].float())
    return torch.view_as_real(z * turns.conj() + 1j * z).to(x.dtype)


def masked(x):
    return (x + torch.full_like(x, torch.finfo(x.dtype).min).triu(1)).softmax(-1)


ROWS, PAIR, IMAGES = "7,40", "7,40 7,40", "2,4,9,8"
HEADS = "2,4,19,16 2,4,23,16 2,4,23,16"
_UNARY = """exp exp2 expm1 tanh sigmoid sin cos tan atan sinh cosh asinh erf erfc abs neg reciprocal
    square relu floor ceil round trunc sign"""
_ACTIVATIONS = """gelu silu mish softplus elu selu celu leaky_relu
    hardtanh relu6 hardswish hardsigmoid logsigmoid glu"""
_LOSSES = "mse_loss l1_loss smooth_l1_loss huber_loss cosine_similarity"

# These have gradients, which are tried too.
SMOOTH = {
    **{name: (getattr(torch, name), ROWS) for name in _UNARY.split()},
    **{
        name: (getattr(torch, name), "+" + ROWS)
        for name in ("log", "log2", "log10", "log1p", "sqrt", "rsqrt")
    },
    **{name: (getattr(F, name), ROWS) for name in _ACTIVATIONS.split()},
    **{name: (getattr(F, name), PAIR) for name in _LOSSES.split()},
    "complex": (turned, PAIR),
    "logcumsumexp": (lambda x: (x * 3).logcumsumexp(1), ROWS),
    **{
        name: (getattr(torch, name), PAIR)
        for name in ("add", "sub", "mul", "div", "maximum", "minimum", "logaddexp")
    },
    **{
        name: (lambda x, name=name: getattr(torch, name)(x, -1), ROWS)
        for name in (
            "sum",
            "mean",
            "amax",
            "amin",
            "var",
            "std",
            "cumsum",
            "softmax",
            "log_softmax",
            "logsumexp",
        )
    },
    "inverses": (
        lambda x: (
            (x.tanh() / 2).asin()
            + (x.tanh() / 2).acos() * (x.tanh() / 2).atanh()
            + (x * x + 2).acosh()
        ),
        ROWS,
    ),
    "tanh gelu": (lambda x: F.gelu(x, approximate="tanh"), ROWS),
    "threshold": (lambda x: F.threshold(x, 0.1, 20), ROWS),
    "prelu": (F.prelu, f"{IMAGES} 4"),
    "logit": (lambda x: torch.logit(x.sigmoid() / 2), ROWS),
    "xlogy": (torch.xlogy, f"{ROWS} +{ROWS}"),
    "scalars": (lambda x: (1 - x) * 0.1 + 2 / (x**2 + 1e-3) - x**3 + 2**x, ROWS),
    "power": (lambda x, y: x**y + x**-0.5, f"+{ROWS} {ROWS}"),
    "alpha": (
        lambda x, y: torch.addcdiv(torch.addcmul(x.add(y, alpha=0.3), x, y), x, y).lerp(y, 0.9),
        PAIR,
    ),
    "clamp": (lambda x: x.clamp(-0.5, 0.7) + x.clamp_min(0) + x.clamp_max(0.1), ROWS),
    "where": (
        lambda x, y: torch.where((x * y > 0.1) & ~(x < y), x, 2 * y).masked_fill(x == 0, 3),
        PAIR,
    ),
    "casts": (lambda x: (x.float() * 3).half().double().to(x.dtype), ROWS),
    "whole": (lambda x: x.sum() + x.mean() + x.max() + x.min(0).values.sum(), ROWS),
    "axes": (
        lambda x: x.sum((0, 2), keepdim=True) + x.var((0, 2), correction=0, keepdim=True),
        IMAGES,
    ),
    "norm": (lambda x: F.normalize(x) + x.norm(p=1, dim=-1, keepdim=True), ROWS),
    "sort": (lambda x: x.topk(3).values + x.sort().values[:, :3], ROWS),
    "matmul": (torch.matmul, "7,40 40,9"),
    "batched": (torch.matmul, "2,3,7,40 3,40,9"),
    "vectors": (lambda a, v: torch.addmv(a[:, 0], a, v) + a @ v + v @ v, "7,40 40"),
    "linear": (F.linear, "3,7,40 9,40 9"),
    "baddbmm": (lambda c, a, b: torch.baddbmm(c, a, b, beta=0.5, alpha=2), "3,7,9 3,7,40 3,40,9"),
    "einsum": (lambda a, b: torch.einsum("bik,bjk->ij", a, b), "3,7,40 3,9,40"),
    "conv1d": (lambda x, w: F.conv1d(x, w, padding="same", groups=2), "2,4,30 6,2,3"),
    "conv2d": (lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 2), (1, 2), 2), f"{IMAGES} 6,2,3,2 6"),
    "conv3d": (F.conv3d, "1,2,4,5,6 3,2,2,2,2"),
    "transposed": (lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1, 2), f"{IMAGES} 4,3,3,2 6"),
    "avg_pool": (lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), IMAGES),
    "avg_pool1d": (lambda x: F.avg_pool1d(x, 4, 3, 2, True), "2,4,30"),
    "max_pool": (lambda x: F.max_pool2d(x, (3, 2), 2, 1, (1, 2), True), IMAGES),
    "global pool": (lambda x: F.adaptive_avg_pool2d(x, 1), IMAGES),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, [40], w, b), f"{ROWS} 40 40"),
    "rms_norm": (lambda x, w: F.rms_norm(x, [40], w, 1e-6), f"{ROWS} 40"),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), f"{IMAGES} 4 4"),
    "batch_norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), f"{IMAGES} 4 4"),
    "tiles": (lambda x: x.unfold(1, 4, 4) * 3, ROWS),
    "instance_norm": (F.instance_norm, IMAGES),
    "attention": (F.scaled_dot_product_attention, HEADS),
    "causal": (
        lambda q, k, v: F.scaled_dot_product_attention(
            q, k[:, :2], v[:, :2], is_causal=True, enable_gqa=True
        ),
        HEADS,
    ),
    "masked": (masked, ROWS),
    "cross_entropy": (
        lambda x, t: F.cross_entropy(x.float(), t, ignore_index=1, label_smoothing=0.1),
        f"{ROWS} 7<40",
    ),
    "2-d cross_entropy": (
        lambda x, t: F.cross_entropy(x, t, reduction="none"),
        f"{IMAGES} 2,9,8<4",
    ),
    "soft cross_entropy": (F.cross_entropy, f"{ROWS} +{ROWS}"),
    "kl_div": (
        lambda x, t: F.kl_div(x.log_softmax(-1), t.softmax(-1), reduction="batchmean"),
        PAIR,
    ),
    "bce": (
        lambda x, t: F.binary_cross_entropy(x.sigmoid(), t.detach().sigmoid()) + 0 * t.sum(),
        PAIR,
    ),
    "bce_with_logits": (lambda x, t: F.binary_cross_entropy_with_logits(x, t.sigmoid()), PAIR),
    "embedding": (lambda w, i: F.embedding(i, w * 3), f"{ROWS} 3,2<7"),
    "bags": (
        lambda w, i: (
            F.embedding_bag(i, w.float(), padding_idx=0) + F.embedding_bag(i, w, mode="max")
        ),
        f"{ROWS} 3,4<7",
    ),
    "ragged bags": (
        lambda w, i, s: F.embedding_bag(
            i, w.float(), torch.tensor([0, 0, 4]), mode="sum", per_sample_weights=s.float()
        ),
        f"{ROWS} 9<7 9",
    ),
    "indexing": (
        lambda x, i: (x * 3)[i] + x.index_select(0, i) + x.gather(0, i[:, None]),
        f"{ROWS} 5<7",
    ),
    "adding at": (
        lambda x, y, i: x.index_add(0, i, y) + x.scatter_add(0, i[:, None].expand(7, 40), y),
        f"{PAIR} 7<7",
    ),
    "writing at": (
        lambda x, y: torch.stack(
            [
                x.index_copy(0, torch.tensor([5, 0]), y[:2] * 3),
                x.index_put((torch.tensor([1, 4]),), y[:2] * 3),
                x.scatter(0, torch.tensor([[6], [2]]).expand(2, 40), y[:2] * 3),
            ]
        ),
        PAIR,
    ),
    "views": (
        lambda x: (x * 3).t().reshape(8, 35).flip(0).roll(1, 1).repeat(2, 1)[1:, None].tril(),
        ROWS,
    ),
    "padding": (lambda x: F.pad(F.pad(x * 3, (1, 2), value=0.1)[0], (0, 1)), IMAGES),
    "stack": (lambda x: torch.stack((x * 3).unbind(0)[:3]).diagonal(), ROWS),
    "rotary": (rotary, ROWS),
    "in place": (in_place, PAIR),
}
FORMULAS = {
    **SMOOTH,
    **{f"{name} gradient": (gradient(f), f"97 {shapes}") for name, (f, shapes) in SMOOTH.items()},
    "places": (lambda x: (x.argmax(-1), (x * 3).argmin(0), x.exp().max(1).indices), ROWS),
    "truths": (
        lambda x: ((x * 3 > 1).any(0), (x > -2).all(1), (x * 3 > 0).sum(1), x.isnan()),
        ROWS,
    ),
    "logic": (
        lambda x: (
            (x * 3 > 1) | (x < -1),
            (x * 3 > 1) ^ (x > 0),
            (x * 3).logical_not(),
            (x * 3).logical_xor(x > 0),
            x.logical_or(x > 9),
            x.logical_and(x > 0),
        ),
        ROWS,
    ),
    "infinities": (lambda x: (x.isinf(), x.isposinf(), x.isneginf(), (x * 3).zero_()), ROWS),
    "shrinking": (lambda x: (F.hardshrink(x), F.softshrink(x), x.frac(), *x.aminmax(dim=1)), ROWS),
    "counting": (lambda x: (x.count_nonzero(), x.nansum(1), (x * 3).isfinite()), ROWS),
    "distance": (F.pairwise_distance, PAIR),
    "folding": (lambda x: F.fold(F.unfold(x, 2, stride=2), (9, 8), 2, stride=2), IMAGES),
    "power pool": (lambda x: F.lp_pool2d(x.float(), 2, 2), IMAGES),
    "even pool": (lambda x: F.adaptive_avg_pool2d(x, (3, 2)), IMAGES),
    "products": (lambda x: (x[:, :9].prod(1), x[:, :9].cumprod(1)), ROWS),
    "remainder": (lambda x: (x % 0.7, x.fmod(2), x // 0.3, (x * 3).long()), ROWS),
    "moments": (lambda x: (*torch.var_mean(x, 1), *torch.std_mean(x, 0)), ROWS),
    "ranges": (
        lambda x: x * torch.linspace(-1, 2, 40).to(x.dtype) + torch.arange(0, 4, 0.1).to(x.dtype),
        ROWS,
    ),
    "frozen norm": (lambda x, m, v: F.batch_norm(x, m, v, v, m), f"{IMAGES} 4 +4"),
    **{
        f"{mode} resize": (
            lambda x, mode=mode: (
                F.interpolate(x.float(), (5, 13), mode=mode, antialias=mode.startswith("bi")),
                F.interpolate(x.float(), scale_factor=1.7, mode=mode),
            ),
            IMAGES,
        )
        for mode in ("nearest-exact", "bilinear", "bicubic")
    },
    "lanczos resize": (
        lambda x: F.interpolate(x.float(), (5, 13), mode="lanczos", antialias=True),
        IMAGES,
    ),
    "other ranks resize": (
        lambda x: tuple(
            F.interpolate(each.float(), scale_factor=1.7, mode=mode)
            for each, smooth in ((x[0], "linear"), (x[None], "trilinear"))
            for mode in ("nearest", "nearest-exact", smooth)
        ),
        IMAGES,
    ),
    "grid_sample": (
        lambda x, grid: F.grid_sample(x.float(), grid.float(), align_corners=False),
        f"{IMAGES} 2,5,3,2",
    ),
    "decimals": (lambda x: x.float().round(decimals=1), ROWS),
    "adaptive pool": (lambda x: F.adaptive_avg_pool2d(x, (4, 3)), IMAGES),
    "images": (
        lambda x: F.unfold(
            F.pad(F.interpolate(F.pixel_shuffle(x * 3, 2), scale_factor=2), (1,) * 4, "reflect"), 2
        ),
        IMAGES,
    ),
    "bins": (
        lambda x, y: (
            torch.bucketize(x * 3, y[0].sort().values),
            torch.searchsorted(y.sort().values, x * 3, side="right"),
            *torch.frexp(x),
            torch.ldexp(x * 3, y.long()),
            (x * 3).signbit(),
            x.copysign(y * 3),
        ),
        PAIR,
    ),
    "bits": (
        lambda x: (
            (x.float() * 3).view(torch.int32).bitwise_right_shift(20) & 0x7FF,
            ~((x.float() * 9).int().bitwise_left_shift(3) ^ 21 | 1),
        ),
        ROWS,
    ),
    "by mask": (lambda x: (x * 3)[x > 0], ROWS),
    "cleaned": (
        lambda x: torch.nan_to_num(x.masked_fill(x > 1, math.nan), 2),
        ROWS,
    ),
    "functional": (lambda x: torch.func.grad(lambda x: x.tanh().square().sum())(x), ROWS),
}


def inputs_for(shapes, dtype, seed=0, scale=1.0, offset=0.0):
    generator = torch.Generator().manual_seed(seed)

    def drawn(word):
        sizes, _, limit = word.lstrip("+").partition("<")
        shape = [int(size) for size in sizes.split(",")]
        if limit:
            return torch.randint(int(limit), shape, generator=generator)
        values = torch.randn(shape, generator=generator, dtype=torch.float64) * scale + offset
        return (values.abs() if word.startswith("+") else values).to(dtype)

    return [drawn(word) for word in shapes.split()]
