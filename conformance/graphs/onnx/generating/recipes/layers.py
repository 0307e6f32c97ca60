"""Reductions, norms, products and windows."""

import numpy as np

from conformance.core.dtypes import rounded
from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Settings, Tensor, require
from conformance.graphs.onnx.generating.operands import weights
from conformance.graphs.onnx.generating.recipes.elementwise import Recipe

_REDUCED = "Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp"
_PLACINGS = ("asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel")
_EQUATIONS = {
    1: ("i->", "i,i->", "i,j->ij", "i,i->i"),
    2: ("ij->ji", "ij->i", "ij,jk->ik", "ij,kj->ik", "ij,jk->ki", "ji,jk->ik", "ij,ij->i", "ij,jk", "kj,ji"),
    3: ("bij,bjk->bik", "bij,bkj->bik", "bij,jk->bik", "bij->bji", "bij,bjk->ik", "...ij,...jk->...ik"),
    4: ("bhid,bhjd->bhij", "bhij,bhjd->bhid", "bihd,bjhd->bhij"),
}  # fmt: skip


def _reduce(g: Builder, x: Tensor) -> Settings:
    keepdims = g.pick(None, 0, 0, 1)
    if not x.rank or g.odd(0.15):
        return {"keepdims": keepdims, "noop_with_empty_axes": g.rarely(1, share=0.5)}
    idle = g.rarely(1, share=0.08)
    return {"axes": operands.axes(g, x), "keepdims": keepdims, "noop_with_empty_axes": idle}


def _along(g: Builder, x: Tensor) -> Settings:
    axis = operands.axis(g, x)
    return {"axis": None if x.rank > 1 and g.chance(0.25) else axis}


def _arg(g: Builder, x: Tensor) -> Settings:
    return _along(g, x) | {"keepdims": g.pick(None, 0, 1), "select_last_index": g.rarely(1)}


def _scan(g: Builder, x: Tensor) -> Settings:
    return {1: operands.axis(g, x), "exclusive": g.rarely(1), "reverse": g.rarely(1)}


def _top_k(g: Builder, x: Tensor) -> Settings:
    require(size := x.shape[axis := operands.axis(g, x)])
    k = g.pick(1, size, g.between(1, size))
    return {"k": [k] if g.opset >= 10 else k, "axis": axis, "largest": g.rarely(0), "outputs": 2}


def _epsilon(g: Builder) -> Settings:
    return {"epsilon": g.rarely(1e-3, 1e-6, 1e-12, 0.1, 0.5, share=0.55)}


def _per_channel(g: Builder, x: Tensor) -> Settings:
    require(x.rank > 2 and x.array.size)
    return {1: weights(g, x, x.shape[1]), 2: weights(g, x, x.shape[1])} | _epsilon(g)


def _batch_norm(g: Builder, x: Tensor) -> Settings:
    """A small variance shows which epsilon was taken."""
    require(x.rank > 1)
    found: Settings = {at: g.constant(g.weights(x.shape[1:2], x.dtype)) for at in (1, 2)}
    variance = g.arrays.uniform(0.2, 2, x.shape[1]) * g.pick(1, 1, 1e-2, 1e-4)
    return found | {3: weights(g, x, x.shape[1]), 4: rounded(variance, x.dtype)} | _epsilon(g)


def _group_norm(g: Builder, x: Tensor) -> Settings:
    found = _per_channel(g, x)
    groups = [each for each in range(1, x.shape[1] + 1) if x.shape[1] % each == 0]
    return found | {"num_groups": g.pick(*groups)}


def _rms_norm(g: Builder, x: Tensor) -> Settings:
    require(x.rank and x.array.size)
    axis = operands.axis(g, x) if g.odd(0.4) else -1
    scale = (
        operands.filled(g, x, 1, x.shape[axis:]) if g.odd(0.2) else weights(g, x, *x.shape[axis:])
    )
    return {1: scale, "axis": None if axis == -1 and g.chance(0.5) else axis} | _epsilon(g)


def _layer_norm(g: Builder, x: Tensor) -> Settings:
    found = _rms_norm(g, x)
    return found | {2: weights(g, x, *found[1].shape) if g.chance(0.6) else None}


def _factor(g: Builder, x: Tensor, *shape: int) -> Tensor:
    return operands.tensor(g, shape, x.dtype) if g.chance(0.25) else weights(g, x, *shape)


def _mat_mul(g: Builder, x: Tensor) -> Settings:
    require(x.rank)
    stack = g.pick(x.shape[:-2], g.beside(x.shape[:-2])) if g.odd() else ()
    if x.rank > 1 and g.odd(0.15):
        return {0: _factor(g, x, *stack, g.pick(1, 3, x.shape[-2]), x.shape[-2]), 1: x}
    if g.odd(0.07):
        return {1: _factor(g, x, x.shape[-1])}
    return {1: _factor(g, x, *stack, x.shape[-1], g.pick(1, 2, 3, 4, x.shape[-1], x.shape[-1]))}


def _gemm(g: Builder, x: Tensor) -> Settings:
    require(x.rank == 2)
    turns_a, turns_b = g.rarely(1), g.pick(None, 0, 1, 1)
    rows, inner = x.shape[:: -1 if turns_a else 1]
    columns = g.pick(2, 3, 4, inner, rows)
    bias = g.within((rows, columns)) if g.odd(0.4) else (columns,)
    return {
        1: _factor(g, x, *(inner, columns)[:: -1 if turns_b else 1]),
        2: weights(g, x, *bias) if g.opset < 11 or g.chance(0.65) else None,
        "transA": turns_a,
        "transB": turns_b,
        "alpha": g.rarely(0.5, 2.0, -1.0, 1.0, share=0.4),
        "beta": g.rarely(0.5, 2.0, -1.0, 0.0, share=0.4),
    }


def _einsum(g: Builder, x: Tensor) -> Settings:
    require(x.rank in _EQUATIONS)
    equation = g.pick(*_EQUATIONS[x.rank])
    own, *others = equation.replace("...", "b").partition("->")[0].split(",")
    sizes = dict(zip(own, x.shape, strict=True))
    shapes = [[sizes.get(label, g.pick(2, 3, x.shape[-1])) for label in term] for term in others]
    return {1: _factor(g, x, *shapes[0]) if shapes else None, "equation": equation}


def window(g: Builder, x: Tensor) -> Settings:
    """One that fits the image. Each pad is narrower than the kernel, as pools demand."""
    require(2 < x.rank < 6 and x.array.size)
    sizes = x.shape[2:]
    kernel = [min(g.pick(1, 2, 2, 3, 3), size) for size in sizes]
    kernel = [1] * len(sizes) if g.odd(0.1) else kernel
    found: Settings = {"kernel_shape": kernel}
    found["strides"] = g.rarely([2] * len(sizes), [g.pick(1, 2, 3) for _ in sizes])
    if g.odd(0.15):
        return found | {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    fitting = [2 if 2 * k - 1 <= size else 1 for k, size in zip(kernel, sizes, strict=True)]
    pads = g.pick([k // 2 for k in kernel] * 2, [g.between(0, k - 1) for k in kernel * 2])
    return found | {"pads": g.rarely(pads, share=0.5), "dilations": g.rarely(fitting, share=0.2)}


def _grouped(g: Builder, x: Tensor) -> tuple[Settings, int, int]:
    """With the number of groups, and of maps in each."""
    found, channels = window(g, x), x.shape[1]
    groups = g.rarely(channels, 2 - channels % 2) or 1
    maps = g.pick(1, 2) if groups > 1 else g.pick(1, 2, 3, 4, channels, x.shape[-1])
    bias = weights(g, x, groups * maps) if g.chance(0.55) else None
    return found | {2: bias, "group": groups if groups > 1 else g.pick(None, 1)}, groups, maps


def _conv(g: Builder, x: Tensor) -> Settings:
    found, groups, maps = _grouped(g, x)
    kernel = found.pop("kernel_shape") if g.chance(0.3) else found["kernel_shape"]
    return found | {1: weights(g, x, groups * maps, x.shape[1] // groups, *kernel)}


def _conv_transpose(g: Builder, x: Tensor) -> Settings:
    found, _, maps = _grouped(g, x)
    if g.chance(0.3):  # Its weights' first two axes can then be mixed up.
        maps, found[2] = x.shape[1], None
    found.pop("auto_pad", None)
    extra = g.rarely([g.between(0, step - 1) for step in found["strides"] or ()]) or None
    return found | {
        1: weights(g, x, x.shape[1], maps, *found["kernel_shape"]),
        "output_padding": extra,
    }


def _pool(g: Builder, x: Tensor) -> Settings:
    found = window(g, x)
    rounds_up = None if "auto_pad" in found else g.rarely(1, share=0.2)
    return found | {
        "ceil_mode": rounds_up,
        "count_include_pad": g.pick(None, 0, 1),
        "p": g.rarely(1, 3),
    }


def _global_pool(g: Builder, x: Tensor) -> Settings:
    require(x.rank > 2 and x.array.size)
    return {}


def _resize(g: Builder, x: Tensor) -> Settings:
    require(x.rank == 4 and x.array.size and g.opset >= 11)
    scales = [
        1,
        1,
        *g.pick((2, 2), (2, 2), (1, 1), (1, 2), (3, 2), (1.5, 1.5), (0.5, 0.5), (1.2, 1)),
    ]
    sizes = [int(size * scale) for size, scale in zip(x.shape, scales, strict=True)]
    require(all(sizes))
    absent = np.zeros(0, np.float32) if g.opset < 13 else None
    found: Settings = {"roi": absent, "scales": absent, "sizes": sizes}
    if g.chance(0.6):
        found = {"roi": absent, "scales": np.array(scales, np.float32)}
    mode = g.pick(None, "nearest", "linear", "linear")
    return found | {
        "mode": mode,
        "coordinate_transformation_mode": g.rarely(*_PLACINGS, share=0.6),
        "nearest_mode": g.rarely("floor", "ceil", "round_prefer_ceil")
        if mode != "linear"
        else None,
    }


def _lrn(g: Builder, x: Tensor) -> Settings:
    require(x.rank == 4)
    return {"size": g.pick(1, 3), "alpha": g.rarely(0.5), "bias": g.rarely(2.0)}


RECIPES: dict[str, Recipe] = {
    **{f"Reduce{name}": _reduce for name in _REDUCED.split()},
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), _along),
    **dict.fromkeys(("ArgMax", "ArgMin"), _arg),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _pool),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), _global_pool),
    "CumSum": _scan,
    "TopK": _top_k,
    "LpNormalization": lambda g, x: _along(g, x) | {"p": g.rarely(1, 2)},
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": _per_channel,
    "GroupNormalization": _group_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "LRN": _lrn,
    "MatMul": _mat_mul,
    "Gemm": _gemm,
    "Einsum": _einsum,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Resize": _resize,
}
