"""What a single rule of one optimiser looks for, with near misses on what that rule does not check."""

import math

import numpy as np

from conformance.core.dtypes import BOOLEAN, CODES
from conformance.core.opsets import BEYOND
from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Tensor, require
from conformance.graphs.onnx.generating.notation import NUMBERS, motifs
from conformance.graphs.onnx.generating.recipes import op

_FAR = 2**63 - 1
_AXES = (1, 2, 2, 3, 3, 4)
_MATRICES = (2, 2, 3, 3, 4)


def _regrouped_product(g: Builder, x: Tensor) -> Tensor:
    """Its result has the shape of the plain product, whether or not the inner shapes keep to that."""
    *stack, rows, inner = x.shape
    columns, every = g.pick(2, 4, inner), math.prod(stack) * rows
    w = g.parameter(g.weights((*g.pick(stack, []), inner, columns), x.dtype))
    if w.rank == 2 and g.chance(0.7):
        product = g.node("MatMul", g.node("Reshape", x, [every, inner]), w)
    else:
        count = math.prod(w.shape[:-2])
        w = g.input(w.array)  # Or its Reshape is folded away.
        left = g.pick([count, -1, inner], [count, -1, inner], [-1, count, 1, inner])
        factors = g.node("Reshape", x, left), g.node("Reshape", w, [1, count, inner, columns])
        product = g.node("MatMul", *factors)
    return g.node("Reshape", product, [*stack, rows, columns])


def _halves(g: Builder, x: Tensor) -> Tensor:
    """Of an odd size, the first is the smaller."""
    require((size := x.shape[-1]) > 1)
    axes, spans = [g.pick(-1, x.rank - 1)], g.shuffled([(0, size // 2), (size // 2, size)])
    parts = [g.node("Slice", x, starts=[a], ends=[b], axes=axes) for a, b in spans]
    return g.node("Concat", *parts, axis=-1) if g.chance(0.3) else parts[-1]


def _every_row_written(g: Builder, x: Tensor) -> Tensor:
    """As PyTorch exports `x[:] = y`, but at times with a reduction."""
    if g.chance(0.5):
        rows = g.constant(np.arange(x.shape[0])[:, None])
        reduction = g.rarely("add", "mul", "none", share=0.6)
    else:
        count = g.node("Gather", g.node("Shape", x, start=0), 0, axis=0)
        start, step = g.constant(np.array(0)), g.constant(np.array(1))
        rows = g.node("Unsqueeze", g.node("Range", start, count, step), axes=[-1])
        reduction = "none"
    return g.node("ScatterND", x, rows, operands.like(g, x), reduction=reduction)


def _rebuilt_shape(g: Builder, x: Tensor) -> Tensor:
    """Its sizes are taken one by one, and put together again."""
    sizes = g.node("Shape", x)
    parts = [g.node("Unsqueeze", g.node("Gather", sizes, at), axes=[0]) for at in range(x.rank)]
    shape = g.node("Concat", *(g.shuffled(parts) if g.odd() else parts), axis=0)
    return g.node("Reshape", g.input(g.data((x.array.size,), x.dtype)), shape)


def _gathered_run(g: Builder, x: Tensor) -> Tensor:
    """Gather counts a negative place from the end, one by one, and so differs from a slice."""
    require((size := x.shape[axis := operands.axis(g, x)]) > 1)
    runs = (0, size, 1), (1, size, 2), (-1, size - 1, 1), (-size, 0, 1), (size - 1, -1, -1)
    start, limit, step = map(np.array, g.pick(*runs))
    places = g.node("Range", g.constant(start), g.input(limit), g.constant(step))
    return g.node("Gather", x, places, axis=axis)


def _gathered_in_parts(g: Builder, x: Tensor) -> Tensor:
    require(size := x.shape[axis := g.random.randrange(x.rank)])
    places = g.input(g.arrays.integers(size, size=g.pick((4,), (2, 2), (4, 2))))
    along = g.random.randrange(places.rank)
    first = g.node("Split", places, split=[1, places.shape[along] - 1], axis=along, outputs=2)
    parts = [g.node("Gather", x, g.tensors[name], axis=axis) for name in first.outputs]
    return g.node("Concat", *(parts[::-1] if g.odd(0.2) else parts), axis=axis + along)


def _focused(g: Builder, x: Tensor) -> Tensor:
    """The four phases of an image side by side, as YOLO starts."""
    image = g.input(g.data((g.pick(1, 2), g.pick(1, 2, 3), g.pick(2, 4), g.pick(4, 6)), x.dtype))
    phases, ends = [[0, 0], [0, 1], [1, 0], [1, 1]], g.pick([_FAR] * 2, [*image.shape[2:]])
    parts = [
        g.node("Slice", image, starts=each, ends=ends, axes=[2, 3], steps=[2, 2])
        for each in g.pick(phases, g.shuffled(phases))
    ]
    return g.node("Concat", *parts, axis=1)


def _without_bias(g: Builder, x: Tensor) -> Tensor:
    """A bias of zeros, or of zeros but for the last."""
    kinds = ("Conv", "ConvTranspose") if x.is_real else ("QLinearConv",)
    made = op(g, "Gemm" if x.rank == 2 else g.pick(*kinds), x)
    bias = np.zeros(made.shape[1], x.array.dtype if x.is_real else np.int32)
    bias[-1:] = g.odd(0.2) * 50
    return g.add(made.kind, {**(made.settings or {}), 2 if x.is_real else 8: g.constant(bias)})


def _padded_pool(g: Builder, x: Tensor) -> Tensor:
    """A pool's own padding never wins a maximum, which a pad of zeros may."""
    widths = [0, 0, *(g.pick(0, 1, 1) for _ in x.shape[2:])]
    kind, value = g.pick(("MaxPool", -math.inf), ("MaxPool", None), ("AveragePool", None))
    padded = g.node("Pad", x, pads=widths * 2, constant_value=value)
    settings = {"strides": g.rarely([2] * (x.rank - 2)), "ceil_mode": g.rarely(1)}
    kernel = [min(size, g.pick(2, 3)) for size in padded.shape[2:]]
    return g.node(kind, padded, kernel_shape=kernel, **settings)


def _padded_on_named_axes(g: Builder, x: Tensor) -> Tensor:
    order = g.pick([2, 3], [-1], [3, 2], [0, 1, 3, 2], [2, 3, 0, 1])
    widths = [g.pick(0, 1, 2) * (each % 4 > 1) for each in order * 2]
    return op(g, g.pick("Conv", "Conv", "AveragePool"), g.node("Pad", x, pads=widths, axes=order))


def _chosen_truths(g: Builder, x: Tensor) -> Tensor:
    """onnxruntime has no kernel for it, which is why onnxsim rewrites it."""
    g.needs_kernels = False
    return g.node("Where", operands.mask(g, x), operands.like(g, x), x)


_MOVES = [
    *motifs(_halves, _every_row_written, _gathered_run, ranks=_AXES, dtypes=NUMBERS, weight=2),
    *motifs(_rebuilt_shape, ranks=(2, 2, 3), weight=2, dynamic=True),
    *motifs(_every_row_written, ranks=_AXES, opsets=range(16, BEYOND), dynamic=True, mutated=0.2),
    *motifs("Neg(Dropout(x, ratio=0.0))", opsets=(10, 11), mutated=0.2),
    *motifs(_gathered_in_parts, _focused, ranks=_AXES),
    *motifs(
        "Reshape(Squeeze(x | sized(x, 1), axes=None), [-1])",
        "Neg(Slice(x, starts=[0, 0], ends=[size(x, 0), 99], axes=[0, -1], steps=[1, 1]))",
        "Neg(Slice(x, starts=[0], ends=[9223372036854775807], axes=[0], steps=[1] | None))",
        "Neg(Split(x, split=[size(x, 0)]) | Concat(x, axis=0))",
        "Neg(Dropout(x, ratio=0.0) | Pad(x, pads=[0, 0, 0, 0]))",
        "Neg(Transpose(x, perm=[0, 1]) | Flatten(x, axis=1))",
        "Squeeze(Squeeze(sized(x, 1, 3, 1, 2, 1), axes=[0 | 2 | -1]))",
        "Unsqueeze(Unsqueeze(x, axes=[0 | 1]), axes=[0 | 1 | 2])",
        "Add(x, Unsqueeze(last(x), axes=[0]))",
        "Neg(Expand(Abs(x), shape(x) | [1]))",
        "a = Reshape(x, [1, -1, 1]); Neg(a); Reshape(a, [-1] | [-1, 1] | [0, -1])",
        "k = [0 | 2 | -2]; Unsqueeze(Squeeze(sized(x, 1, 3, 1, 2), axes=k), axes=k | k | [1])",
        "Slice(Slice(x, [1 | 0], [9], [0], [1 | 2]), [1 | -1], [9], [1 | -1 | -2], [1])",
        ranks=(1, 2, 2, 2),
        mutated=0.3,
    ),
    *motifs(
        "a = Transpose(x, perm=perm(x)); b = Unsqueeze(a) | Reshape(a, regrouped(a));"
        "Transpose(b, perm=perm(b))",
        "a = Squeeze(Transpose(thin(x), perm=perm(x))); Transpose(a, perm=perm(a))",
        ranks=(3, 3, 4),
    ),
]
_SHAPES = [
    *motifs("Reshape(x, Unsqueeze(Size(x), axes=[0]))", ranks=_MATRICES, dynamic=True, weight=2),
    *motifs(
        "k = Shape(x, start=0, end=1) | Gather(Shape(x, start=None), [0], axis=0);"
        "Abs(Add(k, [-9] | [2]) | k)",
        "Gather(Squeeze(Shape(x, start=None), axes=None) | Reshape(Shape(x), [-1, 1]), [0], axis=0)",
        "Shape(Cast(x, to='int32' | 'float16'))",
        "Cast(ConstantOfShape(Shape(x, start=None), value=None), to='int32' | 'bool' | 'float64')",
        "Cast(ConstantOfShape(Shape(x, start=None), value=one(1 | 2.5 | -1.5 | 300)))",
        "Reshape(x, Concat(Unsqueeze(Gather(Shape(y, start=None), 0), axes=[0]), [-1], axis=0))",
        "Reshape(x, Concat(Mul(Gather(Shape(x, start=None), [0]), [1]), [size(x, 1)], axis=0))",
        ranks=(2, 2, 2, 3),
        dynamic=True,
    ),
]
_FOLDS = [
    *motifs(_chosen_truths, ranks=_AXES, dtypes=BOOLEAN, mutated=0.2),
    *motifs(_regrouped_product, ranks=_MATRICES, weight=2),
    *motifs(_without_bias, ranks=(2, 3, 4, 4), weight=2),
    *motifs(_without_bias, ranks=(4,), dtypes=CODES),
    *motifs(_padded_pool, ranks=(3, 4), weight=2),
    *motifs(_padded_on_named_axes, ranks=(4,), opsets=range(18, BEYOND)),
    *motifs(
        "ConvInteger(Pad(x, pads=[0, 0, 1, 0, 0, 0, 1, 2]))",
        "ConvInteger(x, codes(dtype(x), 2, size(x, 1), 1, 2), auto_pad='SAME_UPPER' | 'VALID')",
        ranks=(4,),
        dtypes=CODES,
    ),
    *motifs(
        "Conv(x, weights(x, 2, size(x, 1), 2, 2), auto_pad='SAME_UPPER' | 'SAME_LOWER',"
        " dilations=None | [1, 2])",
        "a = ConvTranspose(x); Add(a, weights(a, size(a, 1), 1, 1))",
        "a = ConvTranspose(x); Mul(a, channel(a)) | BatchNormalization(a)",
        "Resize(x, ..., mode=None)",
        ranks=(4,),
    ),
    *motifs(
        "a = Gemm(x, weights(x, 3, size(x, 1)), None | weights(x, 3), transB=1);"
        "b = Reshape(a, [1, -1, 3] | [-1, 1, 3] | [3, -1]); (Add | Mul)(b, last(b) | s)",
        "BatchNormalization(Gemm(x, weights(x, size(x, 1), 3), weights(x, 3), beta=None | 0.5))",
        "a = Gemm(x, weights(x, size(x, 1), 3), beta=None | 0.5 | 0.0); Sum(a, like(a) | other(a))",
        "a = MatMul(x, weights(x, size(x, 1), size(x, 0)));"
        "BatchNormalization(a | Transpose(a, perm=[1, 0]) | Reshape(a, [1, size(x, 0), -1]), ...,"
        " epsilon=0.001)",
        ranks=(2,),
        weight=2,
    ),
    *motifs(
        "Sub(Clip(Relu(x), min=0.5, max=2), Clip(Clip(x, min=-3, max=4), min=-2, max=1))",
        "Sub(Clip(x, min=1, max=None), Clip(x, min=None, max=1))",
        "Add(Max(Max(x, 1), 2), Max(Max(x, -1), 0)) | Min(Min(x, 2), 1) | Relu(Relu(x))",
        "Min(Max(x, -1 | full(x, -1)), 2) | Max(Min(x, 2), -1 | full(x, -1))",
        "a = Cast(x, to='float16' | 'float16' | 'int32'); Cast(Cast(a, to='float32'), to='float16')",
        "k = axis(x); ArgMax(Exp(x) | Sqrt(positive(x)) | Softmax(x, axis=k | axis(x)), axis=k)",
        "k = [axis(x)]; Div(x, (ReduceL1 | ReduceL2)(x, axes=k))",
        "(ArgMax | ArgMin)(x | Round(x), axis=axis(x), select_last_index=1, keepdims=0 | 1)",
        "k = [axis(x)]; Unsqueeze(ReduceSum(x, axes=k, keepdims=0), axes=k)",
        ranks=_AXES,
    ),
]
MOTIFS = [*_MOVES, *_SHAPES, *_FOLDS]
