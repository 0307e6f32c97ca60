"""Graphs that look like a rewrite's, but for one precondition that is easy to forget.

Mutation finds these too, but only once in thousands of graphs.
"""

from conformance.core.dtypes import CODES
from conformance.graphs.onnx.generating.notation import NUMBERS, traps

_MATRICES = (2, 2, 3, 3, 4)
_IMAGES = (3, 4, 4, 4)
_NEGATIVE = "-2 | -0.5 | -3"
_FAR = 2**63 - 1

_SIGNS = [
    *traps(
        f"Relu((Mul | Mul | Div)(x, {_NEGATIVE}))",
        f"(Mul | Mul | Div)(Relu(x), {_NEGATIVE})",
        f"Abs((Mul | Div)(x, {_NEGATIVE})) | Mul(Abs(x), {_NEGATIVE})",
        f"(Less | Greater)(Mul(x, {_NEGATIVE}), 1 | 0 | -1)",
        f"Clip(Mul(x, {_NEGATIVE}), min=-1 | 0, max=2) | Mul(Clip(x, min=-1 | 0, max=2), {_NEGATIVE})",
        f"Mul((Max | Min)(x, y | 1), {_NEGATIVE}) | (Max | Min)(Mul(x, {_NEGATIVE}), 1)",
        "(Max | Min)(x, Mul(x, 2 | 1.5 | 0.2))",
        "a = LeakyRelu(x, alpha=-0.5 | -2.0); Relu(a) | LeakyRelu(a, alpha=0.2)",
        "LeakyRelu(LeakyRelu(x, alpha=0.2), alpha=0.2 | 0.5)",
        "Sqrt(Pow(x, 2)) | Sqrt(Mul(x, x))",
        "Pow(Pow(x, 2), 0.5 | 0.5 | 1.5)",
        "(Abs | Relu)(Pow(x, 3) | Mul(x, y) | Neg(Abs(x)) | Tanh(x))",
    ),
    *traps(
        f"(ReduceMax | ReduceMax | ReduceMin)(Mul(x, {_NEGATIVE}))",
        f"Mul(ReduceMax(x), {_NEGATIVE}) | ReduceMax(Mul(x, {_NEGATIVE}))",
        f"(ArgMax | ArgMin)(Mul(x, {_NEGATIVE}) | Neg(x))",
        "(ReduceMax | ReduceMin)(Neg(x) | Abs(x))",
        "ArgMax(Softmax(x, axis=0) | LogSoftmax(x, axis=0), axis=-1 | 1)",
        "(ArgMax | ArgMin)(Relu(x) | Clip(x, min=-0.5, max=0.5))",
        ranks=_MATRICES,
    ),
    *traps(f"MaxPool(Mul(x, {_NEGATIVE}))", f"Mul(MaxPool(x), {_NEGATIVE})", shape=(1, 2, 4, 4)),
]
_LIMITS = [
    *traps(
        "Clip(Clip(x, min=-1, max=0), min=1, max=2) | Clip(Clip(x, min=2, max=3), min=0, max=1)",
        "Relu(Clip(x, min=-3, max=-1))",
        "Clip(Relu(x), min=-1 | -3, max=2 | None | -0.5)",
        "Min(Max(x, 2), 1) | Max(Min(x, -1), 0)",
        "Max(Min(x, -1 | 1), 2)",
        "Min(Max(x, 0), grown(x, 6)) | Max(x, grown(x, 0))",
        "Clip(x, min=0, max=6 | 1) | Clip(x, min=None, max=0)",
        "Add(Clip(x, min=0.5), Clip(x, max=0.5))",
    ),
    *traps("Clip(Clip(x) | Relu(x)) | Relu(Clip(x) | Pad(x))", opsets=(9, 10)),
]
_NEUTRAL = traps(
    "(Add | Sub)(x, grown(x, 0))",
    "(Mul | Div)(x, grown(x, 1))",
    "Pow(x, grown(x, 1 | 2))",
    "Mul(x, grown(x, 0))",
    "Mul(x, 1.000008 | 0.999992)",
    "(Mul | Div)(x, mostly(x, 1))",
    "(Add | Sub)(x, mostly(x, 0))",
    "Pow(x, mostly(x, 2 | 1))",
    "Pow(positive(x), 2.00002 | 1.00001 | 0.500005 | 2.001 | 2.5)",
    "(Log | Sqrt | Reciprocal)(Add(Relu(x), 1e-9 | 1e-12))",
    ranks=(1, 2, 2, 3),
)
_ORDERS = [
    *traps(
        "Sub(Sub(x, c), d)",
        "(Add | Sub)(Sub(c, x), d)",
        "Sub(d, (Add | Sub)(x, c))",
        "(Mul | Div)(Div(2 | 3, nonzero(x)), 4 | -3)",
        "Div(Div(x, 2 | 3), 4 | -3) | Div(3, Mul(nonzero(x), 2))",
        "Sub(Neg(x), y) | Sub(y, Neg(x)) | Neg(Sub(x, y))",
        dtypes=NUMBERS,
    ),
    *traps(
        "Div(2 | 3, MatMul(nonzero(x)))",
        "a = MatMul(x); Sub(last(a), a)",
        "MatMul(MatMul(x, weights(x, size(x, -1), 3)), weights(x, 3, 3))"
        " | Transpose(MatMul(x, Transpose(y)))",
        ranks=(2,),
    ),
    *traps("a = Conv(x); Sub(channel(a), a) | Div(channel(a), a)", ranks=_IMAGES),
]
_WHOLE_NUMBERS = [
    *traps(
        "k = filled(x, 2 | 3); Mul(Div(x, k), k)",
        "Div(Mul(x, 3), 2) | Div(Add(x, 1), 2) | Add(Div(x, 2), Div(y, 2))",
        "Mul(y, Div(1 | 7, nonzero(x)))",
        "Cast(Cast(wide(x), to='float32'), to=dtype(x))",
        "Cast(Cast(wide(x), to='int8' | 'uint8' | 'int16'), to=dtype(x))",
        "Add(wide(x), 16777217) | Add(x, Add(filled(x, 16777217), 2))",
        "Add(x, Div(filled(x, -7 | 7), -2 | 2))",
        "Add(x, Mod(filled(x, -7 | 7), -3 | 3, fmod=0 | 1))",
        "ReduceMean(x) | Div(ReduceSum(x), 2)",
        dtypes=("int64", "int32"),
    ),
    *traps("Cast(Cast(wide(x), to='int32'), to='int64')", dtypes=("int64",)),
    *traps("Cast(Cast(doubles(x), to='float32'), to='float64')"),
    *traps(
        "Cast(Cast(x, to='uint8' | 'uint32'), to='int64' | 'float32')", dtypes=("int32", "int8")
    ),
    *traps(
        "Cast(Cast(x, to='float16'), to=dtype(x))",
        "Cast((Add | Mul | Relu)(Cast(x, to='float16')), to=dtype(x))"
        " | Cast(Cast(x, to='float16'), to=dtype(x))",
        "Cast(Cast(x, to='bool'), to=dtype(x) | 'int32')",
        "Cast(Cast(x, to='int32'), to='bool' | 'float32')",
        "Cast((Add | Mul)(Cast(x, to='int32'), 3), to=dtype(x))",
        "Cast(Cast(x, to='float32' | 'float16'), to='float64')",
    ),
]
_SHARED = [
    *traps(
        "Add(out(Add(x, c)), d)",
        "Mul(out(Mul(x, c)), d)",
        "a = Add(x, c); Mul(Add(a, d), a)",
        "a = Mul(x, c); Add(Mul(a, d), a)",
        "a = Relu(x); Add(Clip(a), a) | Clip(out(a))",
        "a = Clip(x); Add(Clip(a) | Relu(a), a) | Relu(out(a))",
        "a = Neg(x); Mul(Neg(a), a) | Neg(out(a))",
        "Cast(out(Cast(x, to='float64')), to=dtype(x))",
        "a = Sigmoid(x); Add(Mul(x, a), a) | Mul(x, out(a))",
        "out(Identity(x), Identity(x)) | Identity(out(Neg(x)))",
        "Add(Mul(Mul(x, c), d), Mul(y, c | d))",
    ),
    *traps(
        "a = Transpose(x); Neg(a); Transpose(a)",
        "Transpose(out(Transpose(x)))",
        "a = Reshape(x); Reshape(out(a)) | out(Neg(a), Reshape(a))",
        "a = MatMul(x); Add(out(a), last(a)) | Mul(Add(a, last(a)), a)",
        "w = weights(x, size(x, -1), 3); Add(Mul(MatMul(x, w), 2 | -3), MatMul(y, w))",
        "a = Softmax(x); Log(out(a)) | Mul(Log(a), a)",
        ranks=(2, 2, 3),
    ),
    *traps(
        "a = Conv(x); Add(BatchNormalization(a), a) | BatchNormalization(out(a))",
        "a = Conv(x); b = Relu(a) | (Mul | Add)(a, channel(a)); Add(b, a) | out(a, b)",
        "a = Conv(x); Add(BatchNormalization(a), again(a, y))",
        "a = Conv(x); Add((Mul | Add)(a, channel(a)), again(a, y))",
        "a = Pad(x, pads=[0, 0, 1, 1, 0, 0, 1, 1]); Conv(out(a))",
        ranks=(4,),
    ),
]
_BROADCASTS = [
    *traps(
        "a = MatMul(x); Add(a, weights(a, 1 | 2, 1, size(a, -1)))",
        "a = MatMul(x, weights(x, size(x, 1), 1)); Add(a, weights(a, 3))",
        "a = MatMul(x, weights(x, size(x, 1), size(x, 0))); (Add | Mul | Mul)(a, weights(a, size(x, 0), 1))",
        "a = MatMul(x); (Mul | Div)(a, grown(a, 2 | 0.5))",
        "MatMul(Mul(x, last(x)), weights(x, size(x, 1), size(x, 1)))",
        ranks=(2,),
    ),
    *traps(
        "Softmax(Add(x, last(x)), axis=-1)",
        "(ReduceSum | ReduceMean)(Mul(x, last(x)), axes=[-1], keepdims=0 | 1)",
        "ReduceSum((Add | Sub)(x, 2 | -1))",
        "a = cube(x); p = perm(a); Transpose((Add | Mul)(Transpose(a, perm=p), last(a)), perm=inverse(p))",
        "a = cube(x); Transpose((Add | Mul)(a, last(a))) | (Add | Mul)(Transpose(a), last(a))",
        "Where(truth(x), thin(x) | s, y) | Where(truth(x), y, thin(x) | s)",
        "a = thin(x); (Add | Mul)(Expand(a, shape(x)), like(a) | s)",
        "a = thin(x); (ReduceSum | Relu | Softmax)(Expand(a, shape(x)))",
        ranks=(2, 3, 3),
    ),
    *traps(
        "a = Conv(sized(x, 1, 2, 3, 3), weights(x, 3, 2, 1, 1), weights(x, 3) | None);"
        "Mul(a, weights(x, 3) | weights(x, 3, 1))",
        "a = Conv(sized(x, 1, 2, 3, 3), weights(x, 3, 2, 1, 1), weights(x, 3) | None);"
        "Add(a, weights(x, 3) | weights(x, 3, 1) | weights(x, 3, 1, 1, 1))",
        "BatchNormalization(MatMul(sized(x, 2, 3, 4), weights(x, 4, 3)))",
    ),
]
_ATTRIBUTES = [
    *traps(
        "a = Gemm(x, ..., beta=0.5 | 2.0 | 0.0); Add(a, last(a))",
        "a = Gemm(x, ..., alpha=0.5 | 2.0, beta=0.5 | 1.0); Mul(a, 3 | last(a))",
        "BatchNormalization(Gemm(x, ..., alpha=1.0 | 2.0, beta=0.5))",
        "Gemm(Transpose(x), weights(x, size(x, 1), 3), weights(x, 3), transA=1)",
        "a = cube(x); Gemm(a, Transpose(like(a), perm=[1, 0]), last(a), transB=1)",
        "a = cube(x); MatMul(Transpose(a, perm=[0, 1]), like(a))",
        ranks=(2,),
    ),
    *traps(
        "a = cube(x); b = Transpose(a, perm=[1, 0, 2] | [2, 1, 0] | [1, 2, 0] | [2, 0, 1]);"
        "MatMul(b, like(a)) | MatMul(like(a), b)",
        "a = cube(x); Transpose(Transpose(a, perm=[1, 2, 0]), perm=[1, 2, 0] | [0, 2, 1] | None)",
        "Log(Softmax(x, axis=0 | 1))",
        "e = Exp(x); Div(e, ReduceSum(e, axes=[0] | [1] | [1, 2]))",
        "a = cube(x); e = Exp(a); Div(e, ReduceSum(e, axes=[-1], keepdims=0))",
        "a = (ReduceSum | ReduceMean | ReduceMax)(x, axes=[0], keepdims=0); again(a, a, axes=[0] | [1])",
        "a = ReduceSum(x, axes=[1], keepdims=1); ReduceSum(a, axes=[2] | [0], keepdims=0)",
        "Squeeze(Unsqueeze(sized(x, 1, 3, 2), axes=[2] | [3]), axes=[0] | None)",
        "Unsqueeze(Squeeze(sized(x, 1, 3, 2), axes=[0]), axes=[1] | [-1])",
        "Reshape(Reshape(x, [-1, size(x, 2)] | [size(x, 2), -1]), [0, -1] | [-1, 0])",
        "a = cube(x); Reshape(Transpose(a), shape(a))",
        ranks=(3,),
    ),
    *traps(
        "Log(Softmax(x, axis=0 | 1 | None)) | Softmax(Transpose(x), axis=1)",
        "e = Exp(x); Div(e, ReduceSum(e, axes=[1]))",
        ranks=(3, 4),
        opsets=(11, 12),
    ),
    *traps(
        f"Slice(x, starts=[-1], ends=[-{_FAR}], axes=[axis(x)], steps=[-1])",
        f"Slice(x, starts=[0], ends=[{_FAR}], axes=[axis(x)], steps=[2])",
        f"k = [axis(x)]; a = Slice(x, starts=[0], ends=[{_FAR}], axes=k, steps=[2]);"
        f"Slice(a, starts=[1], ends=[{_FAR}], axes=k, steps=[1 | 2])",
        "k = [axis(x)]; Slice(Slice(x, starts=[1], ends=[-1], axes=k), starts=[-2 | 1], ends=[9], axes=k)",
        "k = axis(x); a = Split(x, axis=k, split=[2, 2], outputs=2); Concat(part(a, 1), a, axis=k)",
        "a = Split(x, axis=0, split=[2, 2], outputs=2); Concat(a, part(a, 1), axis=1)",
        "Concat(Concat(x, y, axis=0), Concat(y, z, axis=0), axis=1)",
        "Gather(x, [-1] | -1 | [0, 2] | [2, 1] | [-1, 0] | [0, 2, 1, 3], axis=axis(x))",
        "p = [1, 0, 0, 1]; Pad(Pad(x, pads=p, constant_value=1), pads=p, constant_value=2 | None)",
        "k = 'reflect' | 'reflect' | 'edge';"
        " Pad(Pad(x, pads=[1, 1, 1, 1], mode=k), pads=[1, 2, 1, 0], mode=k | None)",
        "Pad(Pad(x, pads=[-1, 0, 0, 1]), pads=[1, 0, 0, -1]) | Pad(x, pads=[1, 0, -1, 0])",
        "Tile(x, [2, 1]) | Tile(Tile(x, [2, 1]), [3, 2])",
        shape=(4, 4),
    ),
    *traps(
        "Conv(Pad(x, pads=[0, 0, 1, 1, 0, 0, 1, 1], constant_value=1 | -2))",
        "Conv(Pad(x, pads=[0, 0, 1, 1, 0, 0, 1, 1], mode='reflect' | 'edge'))",
        "Conv(Pad(x, pads=[0, 1, 1, 0, 0, 0, 0, 1] | [1, 0, 1, 1, 0, 0, 1, 1] | [0, 0, -1, 1, 0, 0, 1, 0]))",
        "Conv(Pad(x, pads=[0, 0, 1, 0, 0, 0, 2, 1]), weights(x, 2, 2, 3, 3), pads=[1, 1, 0, 1])",
        "Conv(Pad(x, pads=[0, 0, 1, 1, 0, 0, 1, 1]), weights(x, 2, 2, 3, 3),"
        " auto_pad='SAME_UPPER' | 'VALID')",
        "MaxPool(Pad(Neg(Abs(x)) | x, pads=[0, 0, 1, 1, 0, 0, 1, 1]), kernel_shape=[2, 2])",
        "AveragePool(Pad(x, pads=[0, 0, 1, 1, 0, 0, 1, 1]), kernel_shape=[3, 3], pads=None | [1, 1, 1, 1])",
        "Conv(Add(x, weights(x, 2, 1, 1) | 2), weights(x, 2, 2, 3, 3), pads=[1, 1, 1, 1])",
        "Conv(BatchNormalization(x), weights(x, 2, 2, 3, 3), pads=[1, 1, 1, 1])",
        "Mul(Conv(x, weights(x, 3, 2, 2, 2), weights(x, 3)), weights(x, 3, 1, 1) | 2)",
        "BatchNormalization(Conv(x), ..., epsilon=0.1 | 0.001)",
        "BatchNormalization(ConvTranspose(x, weights(x, 2, 2, 2, 2), group=1 | 2))",
        "Conv(x, weights(x, 2, 2, 1, 1), strides=[2, 2])"
        " | Conv(x, weights(x, 2, 2, 1, 1), pads=[1, 1, 1, 1])",
        "AveragePool(x, kernel_shape=[4, 4], pads=[1, 1, 1, 1])"
        " | MaxPool(x, kernel_shape=[1, 1], strides=[2, 2])",
        "Relu(AveragePool(x)) | AveragePool(Relu(x))",
        shape=(1, 2, 4, 4),
    ),
]
_COMPOSED = [
    *traps(
        "Add(LeakyRelu(x, alpha=0.1), LeakyRelu(x, alpha=0.3 | None)) | Add(Elu(x), Elu(x, alpha=0.7))",
        "Mul(x, Sigmoid(y))",
        "Mul(Mul(x, 0.5 | 0.55), Add(Erf(Div(x, 1.5 | 1.41 | 2)), 1))",
        "Mul(Mul(x | y, 0.6 | 0.5), Add(Erf(Div(x, 1.4142135)), 1 | 1.5))",
        "Div(Mul(x, Clip(Add(x, 3 | 2), min=0, max=5 | 4 | 6)), 6)",
    ),
    *traps("Mul(x, HardSigmoid(x, alpha=0.2 | None))", opsets=range(14, 24)),
    *traps(
        "a = cube(x); k = [0] | [1] | [1, 2]; e = Sub(a, ReduceMean(a, axes=k));"
        "Mul(Div(e, Sqrt(Add(ReduceMean(Pow(e, 2), axes=k), 1e-5))), last(a))",
        "a = LayerNormalization(x, last(x), last(x), epsilon=0.1 | None); Mul(a, last(x))",
        ranks=(3,),
        opsets=range(17, 24),
    ),
]
_CODES = [
    *traps(
        "k = scale(0.1); QuantizeLinear(DequantizeLinear(x, k, filled(x, 3, [])), k, filled(x, 0 | 9, []))",
        "k = filled(x, 3, []); QuantizeLinear(DequantizeLinear(x, scale(0.1), k), scale(0.23 | 0.103), k)",
        dtypes=CODES,
    ),
    *traps(
        "QuantizeLinear(Relu(x), scale(0.05), code(128 | 10, 'uint8') | code(0, 'int8'))",
        "QuantizeLinear(Clip(x, min=0, max=1 | 2), scale(0.05), code(0, 'uint8'))",
        dtypes=("float32",),
    ),
]
_SIZES = traps(
    "a = thin(x); Expand(a, Shape(x)) | Add(a, Mul(x, 0))",
    "Reshape(x, Shape(Transpose(y)))",
    "Reshape(x, [size(x, 0), -1]) | Slice(x, starts=[0], ends=[1 | -1], axes=[0])",
    "Mul(x, Cast(Gather(Shape(x), 0 | -1), to=dtype(x)))",
    ranks=(2, 3),
    dynamic=True,
)
_TWINS = [
    *traps(
        "k = (Softmax | Softmax | LogSoftmax)(x, axis=0); Add(k, again(k, axis=1 | -1))",
        "a = Transpose(x, perm=[1, 0, 2]); Add(a, again(a, perm=[0, 2, 1] | None))",
        "a = (ReduceSum | ReduceMax)(x, axes=[1], keepdims=0); Add(a, again(a, keepdims=1)"
        " | again(a, axes=[0]))",
        "Sub(Concat(x, y, axis=0), Concat(y, x, axis=0)) | Sub(MatMul(x, y), MatMul(y, x))",
        "Mul(Add(x, code([1, 2, 3], dtype(x))), code([[1], [2], [3]], dtype(x)))",
        "Add(Sub(x, x), last(x)) | Sub(x, x)",
        "Neg(Cast(x, to='int32' | 'float16')); Neg(Cast(x, to='int64' | 'float64'))",
        shape=(3, 3, 3),
    ),
]
_MOVES = [
    *traps(
        "p = perm(x); Concat(Transpose(x, perm=p), Transpose(y, perm=p | perm(x)), axis=axis(x))",
        "Add(Transpose(x, perm=[1, 2, 0]), Transpose(y, perm=[0, 2, 1] | [2, 0, 1]))",
        "(Slice | Pad)(Transpose(x))",
        "Add(x, Reshape(weights(x, 3, 1, 3), [0, -1] | [0, 0, -1])"
        " | Unsqueeze(last(x), axes=[2, 0] | [-1, 0]))",
        "Expand(Expand(sized(x, 3, 1), [3, 4] | [2, 1, 1]), [1, 1] | [2, 1, 1] | [3, 1])",
        "Reshape(sized(x, 2, 0, 3), [0, 6] | [3, 0], allowzero=1) | Concat(x, sized(x, 0, 3, 3), axis=0)",
        "MatMul(Transpose(x, perm=[0, 2, 1]), last(x)) | Add(MatMul(x, last(x)), last(x))",
        "(Sigmoid | Exp)(Pad(x)) | Add(Pad(x), 2)",
        shape=(3, 3, 3),
    ),
    *traps(
        "Add(Conv(x, weights(x, 3, 2, 2, 2), weights(x, 3)), weights(x, 3, 1, 1))",
        "a = (MaxPool | AveragePool)(x, kernel_shape=[2, 2], pads=[1, 1, 0, 0], strides=[1, 2]); again(a, a)",
        "Clip(Conv(x), min=0 | -1 | 1, max=6 | 2)",
        "a = Conv(x); (Add | Mul)(a, weights(a, 1 | size(a, 1), size(a, 2), size(a, 3)))",
        "Conv(Mul(x, weights(x, 2, 1, 1)), weights(x, 2 | 4, 1, 2, 2), group=2)",
        "(Mul | Mul | Add)(BatchNormalization(x), weights(x, 2, 1, 1) | weights(x, 4) | -2)",
        shape=(1, 2, 4, 4),
    ),
    *traps(
        "a = DequantizeLinear(codes('int8', 3, 3), scale([0.02, 0.05, 0.1]), codes('int8', 3), axis=0 | 1);"
        "MatMul(x, Transpose(a) | a)",
        shape=(2, 3),
        dtypes=("float32",),
        opsets=range(13, 24),
    ),
]
_LOOKALIKES = [
    *traps(
        "Floor(Add(x, 0.5))",
        "Cast((Floor | Floor | Ceil | Round)(x), to='int32' | 'int64')",
        "(Floor | Ceil)(Neg(x)) | Neg(Floor(x))",
        "Where(Greater(x, 1 | -1 | 0.5), x, 0) | Where(Greater(x, 0), x, 0.5)",
        "Max(x, mostly(x, 0))",
        "a = (Sigmoid | Tanh | Softmax)(x); again(a, a)",
        "Clip(Relu(x) | Clip(x), min=sized(x), max=9)",
        "Where(grown(m, 0 | 1), x, y) | Where(Not(grown(m, 0)), x, x)",
        ranks=(1, 2, 2, 3),
    ),
    *traps(
        "Mul(Div(x, Sqrt(Add(ReduceMean(Pow(x, 4) | Abs(x), axes=[-1]), 1e-5))), last(x))",
        ranks=(2, 3),
    ),
    *traps(
        "(Less | Greater | LessOrEqual | Equal)(Cast(x, to='float32'), 0.5 | -1.5 | 2.5)",
        "Mod(x, 2 | 4 | 8, fmod=1)",
        "Max(x, 0) | Div(MatMul(x), 2)",
        dtypes=("int64", "int32"),
    ),
]
MOTIFS = [
    *_TWINS,
    *_MOVES,
    *_LOOKALIKES,
    *_SIGNS,
    *_LIMITS,
    *_NEUTRAL,
    *_ORDERS,
    *_WHOLE_NUMBERS,
    *_SHARED,
    *_BROADCASTS,
    *_ATTRIBUTES,
    *_COMPOSED,
    *_CODES,
    *_SIZES,
]
