"""What is folded into a product or a window, and the steps that fused ops are made of."""

from conformance.core.dtypes import CODES
from conformance.graphs.onnx.generating.notation import NUMBERS, motifs

_IMAGES = (3, 4, 4, 4, 4, 4)
_ROWS = (2, 2, 3, 3, 4)
_ACTIVATED = "(Relu | Relu | Clip | LeakyRelu | Sigmoid | Tanh | HardSigmoid)"

_WINDOWS = [
    *motifs(
        "BatchNormalization((Conv | Conv | ConvTranspose)(x))",
        "a = (Conv | Conv | Conv | ConvTranspose)(x); (Mul | Add | Mul | Add | Sub | Div)(a, channel(a))",
        "Conv(Pad(x))",
        "(MaxPool | AveragePool)(Pad(x))",
        ranks=_IMAGES,
        weight=5,
    ),
    *motifs(
        f"{_ACTIVATED}(Conv(x) | BatchNormalization(x))",
        "Conv((Mul | Add)(x, channel(x) | s) | BatchNormalization(x))",
        "a = BatchNormalization(x); (Mul | Add)(a, channel(a)) | BatchNormalization(a)",
        "(MaxPool | MaxPool | AveragePool | GlobalMaxPool)((Mul | Add)(x, s | channel(x))"
        " | (Neg | Relu | Abs)(x))",
        "(Conv | MaxPool | AveragePool | BatchNormalization | InstanceNormalization | Resize)(x)",
        ranks=_IMAGES,
        weight=2,
    ),
    *motifs(
        "a = Conv(x); b = Add(a, like(a) | again(a, y)); b | Relu(b)",
        "Conv(Conv(x))",
        "a = (MaxPool | AveragePool)(x); like_it(a) | Relu(a) | Mul(a, s)",
        "BatchNormalization((Mul | Add)(x, channel(x)) | Relu(Conv(x)))",
        "ReduceMean(x, axes=[2, 3] | [-1, -2] | [1, 2] | [2], keepdims=0 | 1)"
        " | Flatten(GlobalAveragePool(x))",
        "(AveragePool | MaxPool)(x, kernel_shape=[size(x, 2), size(x, 3)] | [1, 1], strides=None | [2, 2])",
        "Transpose((Conv | MaxPool | Resize)(Transpose(x, perm=[0, 3, 1, 2])), perm=[0, 2, 3, 1])",
        ranks=(4,),
        weight=2,
    ),
]
_PRODUCTS = [
    *motifs(
        "a = MatMul(x); (Add | Add | Add | Sub)(a, last(a) | const(a) | other(a))",
        "MatMul(Transpose(x, perm=swap(x) | perm(x)))",
        "a = MatMul(x); (Mul | Div)(a, s | last(a) | const(a))",
        ranks=_ROWS,
        dtypes=NUMBERS,
        weight=4,
    ),
    *motifs(
        "MatMul((Mul | Div | Add)(x, s | c))",
        "MatMul(x, Transpose(y, perm=swap(x) | perm(x)) | Transpose(y))",
        "Transpose(MatMul(x))",
        "MatMul(MatMul(x))",
        ranks=_ROWS,
        weight=2,
    ),
    *motifs(
        "a = Gemm(x); (Add | Mul)(a, last(a) | const(a) | s)",
        "Gemm(Transpose(x) | Mul(x, s)) | Transpose(Gemm(x))"
        " | Gemm(x, Transpose(y), ..., transA=0, transB=0)",
        "BatchNormalization((Gemm | Gemm | MatMul)(x))",
        ranks=(2,),
        weight=3,
    ),
    *motifs(f"{_ACTIVATED}(Gemm(x))", "Gemm(x) | Gemm(Gemm(x))", ranks=(2,), weight=2),
    *motifs(
        "Einsum(x | Transpose(x))",
        "a = MatMul(x); Add(a, again(a, y) | MatMul(x, weights(x, size(x, -1), size(a, -1))))",
        "Reshape(MatMul(Reshape(x, [-1, size(x, -1)])))",
        "MatMul(x, identity(x))",
        "BatchNormalization(MatMul(x))",
        ranks=_ROWS,
    ),
]
_COMPOSED = [
    *motifs(
        "Mul(x, Sigmoid(x | x | Mul(x, 1.702 | s)))",
        "e = Add(Erf(Div(x, 1.4142135) | Mul(x, 0.70710678)), 1);"
        "Mul(Mul(x, e), 0.5) | Mul(Mul(x, 0.5), e) | Mul(x, Mul(e, 0.5))",
        "Mul(x, HardSigmoid(x, alpha=0.16666667 | 0.16666667 | 0.2, beta=0.5 | None))",
        "a = Clip(Add(x, 3), min=0, max=6);"
        "Div(Mul(x, a) | a, 6) | Mul(x, Div(a, 6) | Mul(a, 0.16666667))",
        weight=3,
    ),
    *motifs(
        "u = Add(x, Mul(Pow(x, 3) | Mul(x, Mul(x, x)), 0.044715));"
        "Mul(Mul(x, 0.5), Add(Tanh(Mul(u, 0.7978846)), 1))",
        "Mul(x, Tanh(Softplus(x))) | Div(x, Add(Abs(x), 1)) | Gelu(Add(x, c))",
        weight=2,
    ),
    *motifs(
        "k = [-1] | [-1] | axes(x); e = Sub(x, ReduceMean(x, axes=k));"
        "v = ReduceMean(Pow(e, 2) | Mul(e, e), axes=k); a = Div(e, Sqrt(Add(v, 1e-5 | 1e-12 | 0.1)));"
        "Add(Mul(a, last(x)), last(x)) | Mul(a, last(x) | c) | a",
        "v = ReduceMean(Pow(x, 2) | Mul(x, x), axes=[-1] | [-1] | axes(x)); r = Sqrt(Add(v, 1e-6 | 0.1));"
        "Mul(Div(x, r) | Mul(x, Reciprocal(r)), last(x) | last(x) | c)",
        "k = [axis(x)]; e = Exp(x | Sub(x, ReduceMax(x, axes=k)));"
        "Div(e, ReduceSum(e, axes=k | k | axes(x), keepdims=1 | 1 | 1 | 0))",
        "(Softmax | LogSoftmax)((Add | Sub)(x, c | s) | Mul(x, s) | Sub(x, ReduceMax(x, axes=axes(x))))",
        "Log(Softmax(x)) | Log(Softmax(x)) | Exp(LogSoftmax(x))",
        ranks=_ROWS,
        weight=2,
    ),
    *motifs(
        "a = LayerNormalization(x); (Mul | Add)(a, last(a) | const(a))",
        "LayerNormalization(Add(x, y | other(x)) | Add(Add(x, last(x)), y) | Mul(x, s))",
        ranks=(2, 3, 3, 3),
        weight=2,
    ),
    *motifs(
        "k = axes(x); Div(x, ReduceL2(x, axes=k) | Max(ReduceL2(x, axes=k), 1e-12 | 2))",
        "Softmax(Where(m, x, -10000 | -inf) | Add(x, Where(m, 0, -10000)))",
        "a = (Mul | Div)(MatMul(x, Transpose(y, perm=swap(x))), 0.5 | 2);"
        "MatMul(Softmax(a | Add(a, other(a)), axis=-1 | -1 | -2), z)",
        ranks=_ROWS,
    ),
]
_QUANTIZED = [
    *motifs("qdq(x)", "qdq(qdq(x))", "qdq((Relu | Clip)(x | qdq(x)))", weight=2),
    *motifs(
        "a = QuantizeLinear(x); e = DequantizeLinear(a);"
        "b = (Transpose | Reshape | MaxPool | Slice | Gather | Unsqueeze | Pad | Relu | Concat)(e);"
        "DequantizeLinear(again(a, b) | QuantizeLinear(b))",
        "qdq((Add | Mul)(qdq(x), qdq(y)) | (Sigmoid | LeakyRelu | Softmax | AveragePool)(qdq(x)))",
        "QuantizeLinear((Mul | Add | Transpose)(x)) | (Mul | Relu | Transpose)(qdq(x))",
        ranks=_ROWS,
        weight=2,
    ),
    *motifs(
        "a = MatMul(qdq(x) | x, DequantizeLinear(codes('int8' | 'uint8', size(x, -1), 3))); qdq(a) | a",
        "q = DynamicQuantizeLinear(x); a = MatMulInteger(q, codes('int8', size(x, -1), 3), part(q, 2));"
        "Mul(Cast(a, to='float32'), Mul(part(q, 1), 0.02))",
        ranks=(2, 3),
    ),
    *motifs("qdq(Conv(qdq(x), DequantizeLinear(codes('int8', 2, size(x, 1), 1, 1))))", ranks=(4,)),
    *motifs(
        "a = DequantizeLinear(x); b = a | a | (Relu | Transpose | Neg)(a); requantized(a, b)"
        " | QuantizeLinear(b)",
        "a = DequantizeLinear(x); (Mul | Add)(a, scalar(a)) | (Relu | Transpose | Gather | ReduceMax)(a)",
        dtypes=CODES,
        weight=2,
    ),
    *motifs(
        "(MatMulInteger | QLinearMatMul | ConvInteger | QLinearConv)(x | Pad(x))",
        ranks=(2, 4, 4),
        dtypes=CODES,
        weight=2,
    ),
]
MOTIFS = [*_WINDOWS, *_PRODUCTS, *_COMPOSED, *_QUANTIZED]
