"""The exact spellings that optimisers fuse into one node, as transformers and quantisers write them."""

from conformance.core.opsets import BEYOND
from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Tensor
from conformance.graphs.onnx.generating.notation import motifs

_ROWS = (2, 3, 3)
_WITH_LLM_OPS = range(23, BEYOND)
_FLOAT32 = ("float32",)
_ZERO = "filled(codes('uint8'), 0 | 0 | 0 | 10, [])"


def _rotated(g: Builder, x: Tensor) -> Tensor:
    """A rotary embedding, as Llama's is exported."""
    batch, heads, length, half = g.pick(1, 2), g.pick(1, 2), g.pick(2, 3), g.pick(1, 2, 3)
    x = g.input(g.data((batch, heads, length, 2 * half), x.dtype))
    angle = g.input(g.weights((g.pick(1, batch), length, half), x.dtype))
    both = g.node("Concat", angle, angle, axis=-1)
    cos, sin = (g.node("Unsqueeze", g.node(kind, both), axes=[1]) for kind in ("Cos", "Sin"))
    first, second = (
        g.node("Slice", x, starts=[start], ends=[start + half], axes=[-1]) for start in (0, half)
    )
    turned = g.node("Concat", g.node("Neg", second), first, axis=-1)
    return g.node("Add", g.node("Mul", x, cos), g.node("Mul", turned, sin))


def _projected_thrice(g: Builder, x: Tensor) -> Tensor:
    """As for queries, keys and values."""
    source, shape = g.node("Neg", x), (x.shape[-1], *g.pick((2,), (3,), (3,), ()))
    q, k, v = (g.node("MatMul", source, operands.weights(g, x, *shape)) for _ in range(3))
    return g.node("Sub", g.node("Mul", q, k), v)


_ACTIVATIONS = [
    *motifs(
        "Mul(Mul(x, Add(Erf(Div(x, 1.4142135623730951)), 1)), 0.5)",
        opsets=range(20, BEYOND),
        weight=2,
    ),
    *motifs(
        "a = Add(x, last(x)); Mul(Mul(a, Add(Erf(Div(a, 1.4142135623730951)), 1)), 0.5) | Gelu(a)",
        "u = Mul(Add(x, Mul(Pow(x, 3), 0.044715)), 0.7978845608)"
        " | Mul(Mul(x, 0.7978845608), Add(Mul(Mul(x, 0.044715), x), 1));"
        "Neg(Mul(Mul(x, 0.5), Add(Tanh(u), 1)))",
        ranks=_ROWS,
        weight=2,
    ),
]
_NORMS = [
    # From 18 on, onnxsim does not read the axes, and below 17 onnxruntime has another transformer.
    *motifs(
        "e = Sub(x, ReduceMean(x, axes=[-1])); v = ReduceMean(Pow(e, 2), axes=[-1]);"
        "Add(Mul(Div(e, Sqrt(Add(v, 0.125 | 1e-5))), last(x)), last(x))",
        ranks=_ROWS,
        opsets=(13, 17),
        weight=3,
    ),
    *motifs(
        "Mul(Div(x, Sqrt(Add(ReduceMean(Pow(x, 2), axes=[-1]), 0.125 | 1e-6))), last(x))",
        ranks=_ROWS,
        opsets=_WITH_LLM_OPS,
        weight=2,
    ),
    *motifs(
        "a = Add(x, y) | Add(Add(x, last(x)), y) | Add(x, other(x));"
        "LayerNormalization(a, last(a), last(a), axis=-1 | -1 | 2, epsilon=None | 0.1)",
        "a = Add(Add(last(x), MatMul(x, weights(x, 1, size(x, 2), size(x, 2)))), y);"
        "LayerNormalization(a, last(a), last(a), axis=None | 2, epsilon=None | 0.1)",
        ranks=(3,),
        opsets=range(17, BEYOND),
        weight=2,
    ),
]
_PRODUCTS = [
    *motifs(_rotated, opsets=_WITH_LLM_OPS, weight=3, mutated=0.3),
    *motifs("a = MatMul(x, weights(x, size(x, -1), 3)); Add(a, last(a))", ranks=(3, 4), weight=2),
    *motifs(_projected_thrice, ranks=_ROWS),
    *motifs(
        "a = Reshape(x, [1, size(x, 0), size(x, 1)]);"
        "Reshape((Relu | Tanh)(a) | Mul(a, last(a) | s), shape(x))",
        "a = Conv(sized(x, 1, 4, 3, 3), weights(x, 4, 2, 1, 1), weights(x, 4), group=2);"
        "(Relu | Tanh | Clip | Neg)(Add(a, like(a) | other(a)))",
        ranks=(2,),
    ),
    *motifs(
        "a = Conv(x, weights(x, 8 | 16, size(x, 1), 1, 1));"
        "b = (MaxPool | AveragePool | GlobalAveragePool | Resize | BatchNormalization | Conv)(a);"
        "b | Add(b, like(b)) | Concat(b, b, axis=1)",
        ranks=(4,),
        weight=2,
    ),
]
_QUANTIZED = [
    *motifs(
        f"DequantizeLinear(QuantizeLinear(Clip(Neg(x), min=0 | -1, max=6 | 6 | 5), 0.02, {_ZERO}))",
        dtypes=_FLOAT32,
        weight=2,
        mutated=0.3,
    ),
    *motifs(
        "a = QuantizeLinear(x); e = DequantizeLinear(a);"
        "DequantizeLinear(again(a, Where(m, e, s) | Where(m, s, e)))",
        f"DequantizeLinear(QuantizeLinear(Relu(x), 0.02, {_ZERO}))",
        f"a = DequantizeLinear(QuantizeLinear(x, 0.02, {_ZERO}));"
        f"Neg(DequantizeLinear(QuantizeLinear(a, 0.02 | 0.01 | 0.5, {_ZERO})))",
        "qdq(Gemm(qdq(x), weights(x, size(x, 1), 3), weights(x, 3)))",
        "e = qdq(x); Add(Neg(e), e | Abs(e))",
        "a = MatMulInteger(QuantizeLinear(x, 0.05, None), codes('int8', size(x, -1), 3));"
        "b = Mul(Cast(a, to='float32'), Mul(positive(filled(x, 1)), 0.02)); b | Add(b, last(b))",
        ranks=(2,),
        dtypes=_FLOAT32,
    ),
    *motifs(
        "a = MatMul(x, DequantizeLinear(codes('int8', size(x, -1), 4), 0.02)); Add(a, last(a))",
        ranks=(3,),
        dtypes=_FLOAT32,
        dynamic=True,
    ),
]
MOTIFS = [*_ACTIVATIONS, *_NORMS, *_PRODUCTS, *_QUANTIZED]
