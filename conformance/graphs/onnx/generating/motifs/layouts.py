"""Moves that merge or cancel, moves around arithmetic, repeated nodes, and shapes as values."""

import numpy as np

from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Tensor, require
from conformance.graphs.onnx.generating.mutations import near_miss
from conformance.graphs.onnx.generating.notation import NUMBERS, motifs
from conformance.graphs.onnx.generating.recipes import any_op, op

_AXES = (1, 2, 2, 2, 3, 3, 3, 4)
_MATRICES = (2, 2, 3, 3, 3, 4, 4)
_RESHAPED = "(Reshape | Reshape | Flatten | Unsqueeze)"
_REDUCED = "(ReduceSum | ReduceSum | ReduceMean | ReduceMean | ReduceMax | ReduceMin)"
_WITH_SETTINGS = """Softmax LeakyRelu Transpose ReduceSum ReduceMax ReduceMean Cast Clip Gather Slice Concat
Flatten Elu HardSigmoid CumSum ArgMax Pad Trilu Gemm Conv MaxPool AveragePool LayerNormalization
Sub Div Mod Split Unsqueeze TopK"""


def _twins(g: Builder, x: Tensor) -> Tensor:
    """Two nodes that are the same, or differ in one thing."""
    first = op(g, g.pick(*_WITH_SETTINGS.split()), x) if g.chance(0.8) else any_op(g, x)
    node = first.kind, first.settings or {}
    second = g.add(*(near_miss(g, *node) or node if g.chance(0.8) else node))
    if (
        (first.shape, first.dtype) == (second.shape, second.dtype)
        and first.is_real
        and g.chance(0.6)
    ):
        return g.node("Add", first, g.node("Neg", second) if g.chance(0.2) else second)
    if g.chance(0.5) and first.dtype != "bool":
        g.node("Neg", first)
        return g.node("Neg", second)
    return second


def _alike_constants(g: Builder, x: Tensor) -> Tensor:
    """Equal in their bytes or their values but not in shape or dtype, or in all but one element."""
    size = x.shape[-1]
    values = (
        g.weights((size,), x.dtype) if g.chance(0.7) else np.full(size, g.pick(0, 1), x.array.dtype)
    )
    g.node(g.pick("Add", "Mul"), x, g.constant(values))
    match g.pick("shape", "shape", "bytes", "dtype", "element", "same"):
        case "shape":
            values = values.reshape(g.pick((size, 1), (size, 1), (1, size), (size, 1, 1)))
        case "bytes":
            values = values.view("float32" if x.dtype == "int32" else f"int{8 * values.itemsize}")
        case "dtype":
            values = values.astype(g.pick("float64", "int64", "int32"))
        case "element":
            values = np.append(values[:-1], values[-1:] * g.pick(1.00001, 2)).astype(values.dtype)
    y = g.input(g.data(g.pick(values.shape, values.shape[-1:]), values.dtype.name))
    return g.node("Add", x if y.dtype == x.dtype and x.rank == 1 else y, g.constant(values))


def _pieces(g: Builder, x: Tensor) -> list[Tensor]:
    """Slices or single places of one axis, which tile it, or leave a gap or overlap."""
    size = x.shape[axis := operands.axis(g, x)]
    require(size > 1)
    if size < 5 and g.chance(0.3):
        places = np.arange(size).reshape(size, *g.pick((), (1,)))
        return [g.node("Gather", x, each.tolist(), axis=axis) for each in places]
    cut = g.between(1, size - 1)
    spans = (0, cut), (cut + (g.rarely(1, -1) or 0), g.pick(size, size, 2**63 - 1, size - 1))
    steps = g.rarely([1], [2]) if g.opset >= 10 else None
    return [g.node("Slice", x, starts=[a], ends=[b], axes=[axis], steps=steps) for a, b in spans]


def _parted(g: Builder, x: Tensor) -> Tensor:
    return _pieces(g, x)[-1]


def _rejoined(g: Builder, x: Tensor) -> Tensor:
    split = op(g, "Split", x) if g.chance(0.65) else None
    parts = [g.tensors[name] for name in split.outputs] if split else _pieces(g, x)
    settings = parts[0].settings or {}
    axis = (settings.get("axis") or 0) if settings.get("axes") is None else settings["axes"][0]
    parts = g.pick(parts, parts, parts[::-1], parts[::-1], parts[:-1] or parts, [*parts, parts[0]])
    return g.node("Concat", *parts, axis=operands.axis(g, x) if g.odd(0.25) else axis)


def _cut_again(g: Builder, x: Tensor) -> Tensor:
    axis = operands.axis(g, x)
    joined = g.node("Concat", x, operands.like(g, x), axis=axis)
    size = x.shape[axis] + (g.rarely(1, -1) or 0)
    if g.chance(0.5):
        sizes = [size, joined.shape[axis] - size]
        require(all(sizes))
        return g.node("Split", joined, split=sizes, axis=axis, outputs=2)
    start, end = g.pick((0, size), (size, joined.shape[axis]))
    return g.node("Slice", joined, starts=[start], ends=[end], axes=[axis])


def _unpadded(g: Builder, x: Tensor) -> Tensor:
    before, after = ([g.pick(0, 1) for _ in x.shape] for _ in range(2))
    padded = g.node("Pad", x, pads=before + after)
    starts = g.pick(before, before, after)
    return g.node("Slice", padded, starts=starts, ends=np.add(starts, x.shape).tolist())


def _by_its_own_sizes(g: Builder, x: Tensor) -> Tensor:
    """As an exporter spells `x.view(x.size(0), -1)`, at times with another tensor's size."""
    source = x if g.chance(0.7) else g.input(g.data(tuple(g.shuffled(x.shape)), x.dtype))
    sizes, at = g.node("Shape", source), g.pick(0, 0, -1, operands.axis(g, x)) % x.rank
    match g.pick("scalar", "list", "slice"):
        case "scalar":
            size = g.node("Unsqueeze", g.node("Gather", sizes, at), axes=[0])
        case "list":
            size = g.node("Gather", sizes, [at])
        case _:
            size = g.node("Slice", sizes, starts=[at], ends=[at + 1])
    pieces = g.pick([size, [-1]], [size, [-1]], [[-1], size], [size, [1], [-1]])
    return g.node("Reshape", x, g.node("Concat", *pieces, axis=0))


_PAIRS = [
    *motifs(
        "Transpose(Transpose(x))",
        f"Reshape({_RESHAPED}(x))",
        "a = Unsqueeze(x); Squeeze(a) | Unsqueeze(a)",
        "a = Slice(x); Slice(a) | again(a, a)",
        "Slice(x)",
        "k = axis(x); Concat(Concat(x, y, axis=k), ...) | Concat(z, Concat(x, y, axis=k), axis=k | axis(x))",
        _rejoined,
        ranks=_AXES,
        dtypes=NUMBERS,
        weight=3,
    ),
    *motifs(
        "p = perm(x); Transpose(Transpose(x, perm=p), perm=inverse(p) | p)",
        "a = thin(x); Unsqueeze(Squeeze(a)) | Squeeze(Squeeze(a)) | Reshape(Squeeze(a))",
        "Transpose(thin(x) | x)",
        "Pad(Pad(x))",
        "(Add | Mul | Sub | Where | Greater | Max)(Expand(thin(x) | x))",
        "(Expand | Tile)(x | thin(x))",
        "Gather(x) | Gather(Gather(x))",
        "k = axis(x); Slice(x, starts=[0 | -1], ends=[9223372036854775807 | -9223372036854775807 | -1"
        " | size(x, k)], axes=[k], steps=[1 | 2 | -1])",
        ranks=_AXES,
        dtypes=NUMBERS,
        weight=2,
    ),
    *motifs(
        f"Reshape({_RESHAPED}(x) | Transpose(x) | x, shape(x))",
        "(Flatten | Reshape)(x | Flatten(x))",
        "(Expand | Tile)((Expand | Tile)(thin(x)))",
        "Add(Expand(thin(x) | c, shape(x)), y | thin(x) | s)",
        "ScatterND(x)",
        "(Concat | Split | Pad)(x)",
        _cut_again,
        _parted,
        ranks=_AXES,
        dtypes=NUMBERS,
        weight=2,
    ),
    *motifs(
        "(Gather | Slice | Split | Transpose)((Concat | Transpose | Unsqueeze | Expand | Pad | Tile)(x))",
        "Transpose(Reshape(Transpose(x)))",
        "(Trilu | CumSum | GatherElements | GatherND | ScatterElements | TopK)(x)",
        "Trilu(Trilu(x) | Transpose(x))",
        "Concat(x, x, axis=axis(x))",
        _unpadded,
        ranks=_AXES,
        dtypes=NUMBERS,
    ),
    *motifs(
        "a = sized(x, 1, 4 | 8, 2, 2 | 4); SpaceToDepth(DepthToSpace(a)) | DepthToSpace(SpaceToDepth(a))",
        "a = Reshape(sized(x, 1, 8, 2, 3), [1, 2, 2, 2, 2, 3]);"
        "Reshape(Transpose(a, perm=[0, 3, 4, 1, 5, 2] | [0, 1, 4, 2, 5, 3]"
        " | [0, 1, 4, 3, 5, 2]), [1, 2, 4, 6])",
    ),
]
_AROUND = [
    *motifs(
        "p = perm(x); a = Transpose(x, perm=p); b = (Add | Mul | Softmax | Relu | PRelu | Pad | Concat"
        " | Slice | CumSum | LogSoftmax | Tile | Where)(a); Transpose(b, perm=inverse(p)) | b",
        f"({_REDUCED} | ArgMax | Softmax | Gather | Split | Unsqueeze | Flatten)(Transpose(x))",
        ranks=_MATRICES,
        weight=4,
    ),
    *motifs(
        "p = perm(x); (Add | Mul | Sub)(Transpose(x, perm=p), Transpose(y, perm=p | perm(x)))",
        "Transpose((Add | Mul)(x, c | other(x)))",
        f"a = (Add | Mul | Softmax | Relu)({_RESHAPED}(x)); Reshape(a, shape(x)) | a",
        "(Slice | Gather)((Add | Mul | Softmax | CumSum)(x))",
        "(Relu | Add | Mul | Exp | Sigmoid | Abs | Cast)(Pad(x)) | Pad((Add | Sigmoid | Relu)(x))",
        ranks=_MATRICES,
        weight=2,
    ),
    *motifs(
        "a = (Transpose | Relu | LeakyRelu | Cast | Unsqueeze | Mul)(x);"
        " Concat(a, again(a, y), axis=axis(a))",
        ranks=_MATRICES,
    ),
]
_REDUCTIONS = [
    *motifs(
        f"a = {_REDUCED}(x); like_it(a) | {_REDUCED}(a)",
        f"{_REDUCED}((Mul | Div | Add | Sub)(x, s | c) | Neg(x))",
        ranks=_MATRICES,
        dtypes=NUMBERS,
        weight=4,
    ),
    *motifs(
        f"({_REDUCED} | ReduceL1 | ReduceL2 | ReduceSumSquare | ReduceProd | ReduceLogSumExp)(thin(x))",
        f"k = axes(x); a = {_REDUCED}(x, axes=k, keepdims=0); Unsqueeze(a, axes=k | axes(a, 1))",
        f"Squeeze({_REDUCED}(x, axes=axes(x), keepdims=1))",
        "k = axis(x); Div(ReduceSum(x, axes=[k] | axes(x), keepdims=0 | 1), size(x, k | -1))",
        "a = ReduceSum(Mul(x, x | y) | Pow(x, 2) | Abs(x)); a | Sqrt(a)",
        "(ArgMax | ArgMin)(Neg(x) | Mul(x, s) | (Relu | Abs | Softmax | LogSoftmax | Sigmoid | Floor)(x))",
        f"{_REDUCED}((Expand | Concat | Pad | Unsqueeze | Reshape | Relu | Abs)(x))",
        ranks=_AXES,
        dtypes=NUMBERS,
        weight=2,
    ),
    *motifs("Log(ReduceSum(Exp(x)))", "TopK(Neg(x) | x)", "Softmax(thin(x))", ranks=_AXES),
]
_REPEATED = [
    *motifs(_twins, ranks=(*_MATRICES, 1), dtypes=NUMBERS, weight=12),
    *motifs(_alike_constants, ranks=(1, 2), dtypes=NUMBERS, weight=4),
    *motifs("Add(Sub(x, y), Mul(Sub(y, x), 2))", "Add(x, any(any(c)))", "any(any(c))", weight=2),
]
_SHAPES = [
    *motifs(_by_its_own_sizes, ranks=_MATRICES, weight=2),
    *motifs(
        "Shape((Transpose | Unsqueeze | Expand | Add | Concat | Slice | Reshape | ReduceSum)(x) | x)",
        "(Gather | Slice)(Shape(x))",
        "Expand(thin(x) | c | x, Shape(y | other(x)))",
        "Reshape(x | Transpose(x) | Flatten(x), Shape(y | x | Transpose(y)))",
        "(Add | Mul)(x | thin(x), Cast(ConstantOfShape(Shape(y), value=one(0 | 1 | 2.5)), to=dtype(x)))",
        ranks=_AXES,
        weight=2,
    ),
    *motifs(
        "Div(x, Cast(Size(x) | ReduceProd(Shape(x), keepdims=0) | Gather(Shape(x), axis(x)), to=dtype(x)))",
        "k = Gather(Shape(x), axis(x)); Range(0 | 1, k, 1 | 2) | Range(k, 0, -1 | -2)",
        "Add(x, Cast(Range(0, Gather(Shape(x), -1), 1), to=dtype(x)))",
        "k = Gather(Shape(x), [0]); Slice(x, [0], k | Sub(k, 1) | Div(k, 2), [0 | axis(x)])",
        "(Div | Mod | Mul | Add)((Sub | Add)(Shape(x), 3 | 5), 2 | -2)",
        "a = Shape(thin(x)); Expand(x, Where(Equal(a, -1 | 1), 1, a))",
        ranks=_AXES,
    ),
]
MOTIFS = [*_PAIRS, *_AROUND, *_REDUCTIONS, *_REPEATED, *_SHAPES]
