"""Elementwise neighbours that fold, commute or cancel."""

from conformance.core.dtypes import BOOLEAN, INTEGERS
from conformance.graphs.onnx.generating.notation import NUMBERS, motifs

_COMPARED = "(Less | Greater | LessOrEqual | GreaterOrEqual | Equal)"

_NEUTRAL = [
    *motifs(
        "(Add | Sub)(x, 0 | full(x, 0))",
        "(Mul | Div)(x, 1 | full(x, 1))",
        "Mul(x, 0 | full(x, 0))",
        dtypes=NUMBERS,
        weight=3,
    ),
    *motifs(
        "(Add | Sub)(x, 1e-9 | -1e-9 | 1e-7 | 1e-12 | 1e-5)",
        "(Mul | Div | Mul)(x, 1.000008 | 0.999992 | 1.0001 | 0.9995)",
        "Pow(x, 1 | full(x, 1) | 0 | full(x, 0) | 2 | full(x, 2) | 3 | 4)",
        weight=2,
    ),
    *motifs(
        "Sub(0 | full(x, 0), x)",
        "Div(1 | full(x, 1), nonzero(x))",
        "(Mul | Div)(x, -1 | full(x, -1) | 2)",
        "(Sub | Sub | Add | Mul | Max | Min)(x, x)",
        "a = nonzero(x); Div(a, a) | Div(0, a)",
        "(Identity | Dropout)(Neg(x) | x)",
        dtypes=NUMBERS,
        weight=2,
    ),
    *motifs("(Sum | Mean | Max | Min)(x)", "Sum(x, full(x, 0), y)", "Mean(Mean(x, y), z)"),
]
_ARITHMETIC = [
    *motifs(
        "(Add | Sub)((Add | Sub)(x, c) | Sub(c, x), d)",
        "(Mul | Div)((Mul | Div)(x, c | s), d | t)",
        "(Mul | Div)((Add | Sub)(x, c), d)",
        dtypes=NUMBERS,
        weight=3,
    ),
    *motifs(
        "Sub(d, (Add | Sub)(x, c) | Sub(c, x))",
        "(Add | Sub)((Mul | Div)(x, c), d)",
        "a = c | other(x); Sub(Add(x, a), a) | Add(Sub(x, a), a) | Sub(a, Sub(a, x))",
        "a = c | s | nonzero(x); Div(Mul(x, a), a) | Mul(Div(x, a), a)",
        "(Add | Sub | Mul)(x, Neg(other(x))) | (Add | Sub | Mul)(Neg(x), y | Neg(y))",
        "Neg(Sub(x, y | c) | Add(x, c) | Mul(x, c) | Neg(x))",
        "(Add | Sub)(Mul(x, c), Mul(x, d) | Mul(y, c) | x)",
        "Mul(y, Div(1, nonzero(x)))",
        "Div(x, c | s | 3 | 4)",
        dtypes=NUMBERS,
        weight=2,
    ),
    *motifs(
        "Add(Div(x, s), Div(y, s))",
        "a = nonzero(x); Div(d, Div(c, a) | Div(a, c) | Mul(a, c)) | Mul(Div(c, a), d)",
        "Add(Add(x, other(x)), other(x))",
        "Add(Mul(x, y), Mul(x, z))",
        "Add(Add(x, c), negated(c))",
        dtypes=NUMBERS,
    ),
    *motifs(
        "Mul(Mul(x, c), inverted(c))",
        "Mul(y, Reciprocal(nonzero(x)))",
        "Reciprocal(Reciprocal(nonzero(x)) | Sqrt(positive(x)) | Div(c, nonzero(x)))",
        "Sum(Sum(x, c), other(x), d)",
        "Mul(Mul(x, 1e20 | 1e-25), 1e-20) | Mul(Mul(Mul(x, 1e-25), 1e20), 1e20)",
    ),
    *motifs(
        "(Div | Mod)(x, 2 | 4 | 8 | -2 | 3 | 1 | -1)",
        "Mul(Div(x, 2 | 3 | s), 2 | 3 | t) | Div(Mul(x, 2 | 3 | s), 2 | 4 | t)",
        "Mod(x, 2 | 4 | -3 | 5 | nonzero(x), fmod=0 | 1)",
        dtypes=INTEGERS,
        weight=2,
    ),
    *motifs(
        "Div(Div(x, 2 | -2 | 3), 2 | -3) | Div(Add(x, c), 2 | 3)",
        "a = 3 | 4 | -3; Sub(x, Mul(Div(x, a), a))",
        "Mod(Mod(x, 6 | 4 | 5, fmod=0 | 1), 2 | 3 | 4 | -3, fmod=0 | 1)",
        "(Sub | Add | Mul)(x, 16777217 | 1 | 3)",
        "(BitwiseAnd | BitwiseOr | BitwiseXor)(x | BitwiseNot(x), 0 | -1 | 1 | 255 | x)",
        dtypes=INTEGERS,
    ),
    *motifs(
        "k = 1 | 3; a = BitShift(x, filled(x, k), direction='LEFT' | 'RIGHT');"
        "again(a, a, direction='LEFT' | 'RIGHT')",
        dtypes=("uint8", "uint32"),
    ),
]
_FUNCTIONS = [
    *motifs(
        "Sqrt(Mul(x, x) | Pow(x, 2))",
        "Pow(Pow(x, 2 | 2 | 4), 0.5 | 0.5 | 1.5 | 0.25 | 2 | 3)",
        "(Abs | Neg | Relu | Sign)((Abs | Neg | Relu)(x))",
        "a = (Neg | Abs | Relu | LeakyRelu | Sigmoid | Tanh | Floor | Elu | Softmax | Sqrt)(x); again(a, a)",
        "(Floor | Ceil | Round)(Neg(x) | Add(x, 0.5 | 1 | s) | (Floor | Ceil | Round)(x) | Div(x, 2))",
        weight=2,
    ),
    *motifs(
        "Pow(positive(x), 0.5 | -0.5 | -1 | -2 | 1.5 | 2.5 | 0.333 | c)",
        "Log(Exp(x)) | Exp(Log(positive(x)))",
        "(Abs | Sign)((Mul | Div | Add)(x, c | s))",
        "LeakyRelu(x | LeakyRelu(x) | Relu(x), alpha=0.0 | 1.0 | 0.1 | -0.5 | 2.0) | PRelu(x)",
        "Max(x, Mul(x, 0.1 | 0.2 | 2 | -1 | s))",
        weight=2,
    ),
    *motifs(
        "a = Sqrt(positive(x)); Mul(a, a) | Pow(a, 2) | Div(y, a)",
        "Log(Add(Exp(x), 1)) | Log(Add(positive(x), 1)) | Sub(Exp(x), 1)",
        "(Mul | Div | Add)(Exp(x), Exp(y))",
        "(Add | Sub)(Log(positive(x)), Log(positive(x)))",
        "a = nonzero(x); Log(Pow(a, 2) | Mul(a, a) | Abs(a))",
        "Mul(Pow(x, 2), x | Pow(x, 3))",
        "(Sin | Cos | Tanh | Sigmoid | Erf | Exp)(Neg(x) | Abs(x))",
        "Sub(1, Sigmoid(x)) | Div(1, Add(1, Exp(Neg(x) | x)))",
        "(Abs | Relu)((Exp | Sigmoid | Tanh | Softplus | Elu | LeakyRelu)(x) | Mul(x, x) | Pow(x, 3))",
        "Mul(Sign(x), Abs(x) | x) | Sub(Relu(x), Relu(Neg(x))) | Neg(Relu(Neg(x)))",
    ),
]
_LIMITS = [
    *motifs(
        "Clip(Clip(x))",
        "Relu(Clip(x)) | Clip(Relu(x))",
        "Min(Max(x, level(x) | c), level(x) | d) | Max(Min(x, level(x) | c), level(x) | d)",
        "Relu((Mul | Div | Mul | Add)(x, s | c)) | (Mul | Div)(Relu(x), s | c)",
        dtypes=NUMBERS,
        weight=4,
    ),
    *motifs(
        "a = (Max | Min)(x, level(x) | c); again(a, a, d)",
        "(Max | Min)(x | Relu(x), 0 | full(x, 0) | 6)",
        "Clip((Mul | Add | Div | Sub)(x, s) | Neg(x)) | (Mul | Add)(Clip(x), s)",
        "Clip(x | Abs(x), min=0 | None, max=None | 6 | 100)",
        dtypes=NUMBERS,
        weight=2,
    ),
    *motifs(
        "Neg((Max | Min)(Neg(x), Neg(y) | c))",
        "(Max | Min)(Mul(x, s), Mul(y, s)) | Mul((Max | Min)(x, y | c), s)",
        "Add(Relu(x), Relu(y)) | Relu(Add(x, y))",
        "Clip((Sigmoid | Tanh)(x), min=0 | -1 | 0.2, max=1 | 0.8)",
    ),
]
_CHOICES = [
    *motifs(
        f"Not({_COMPARED}(x, y | level(x)))",
        f"Where({_COMPARED}(x, y), x, y) | Where({_COMPARED}(x, y), y, x)",
        f"k = 0 | 0 | level(x); b = {_COMPARED}(x, k); Where(b, x, 0 | k | Mul(x, s) | Neg(x))",
        f"{_COMPARED}((Mul | Div)(x, s | -2) | (Add | Sub)(x, s) | Neg(x), 0 | level(x) | y)",
        "Where(Not(m), x, other(x) | c)",
        "Where(truth(x), x, other(x) | c) | Where(truth(x), c, x)",
        dtypes=NUMBERS,
        weight=2,
    ),
    *motifs(
        "Where(mask(x), x, x) | Where(m, 1, 0) | Where(m, s, s)",
        "Where(m, Where(m | n, x, y), z) | Where(m, z, Where(m | n, x, y))",
        dtypes=NUMBERS,
        weight=2,
    ),
    *motifs(
        "(Or | And)((Less | Greater)(x, y), Equal(x, y) | Equal(y, x) | Less(y, x))",
        f"{_COMPARED}(Sub(x, y) | Abs(x) | Relu(x), 0) | {_COMPARED}(x, x)",
        "Mul(x, Cast(m | Greater(x, 0), to=dtype(x)))",
        "(Add | Mul)(Where(m, x, 0 | s), c)",
        dtypes=NUMBERS,
    ),
    *motifs(
        f"a = special(x); Not({_COMPARED}(a, y | 0)) | {_COMPARED}(a, a)",
        "a = special(x); Where(Or(IsNaN(a), IsInf(a, detect_negative=1)), 0, a) | IsInf(a)",
    ),
    *motifs(
        "(And | Or | Xor)(x, truth(x))",
        "Not((And | Or | Xor)(Not(x) | x, Not(y) | y)) | (And | Or)(Not(x), Not(y))",
        "Not(Not(x)) | (And | Or | Xor | Equal)(x, x | Not(x) | truth(x))",
        dtypes=BOOLEAN,
        weight=2,
    ),
]
_CASTS = [
    *motifs("Cast(Cast(x), to=dtype(x))", dtypes=NUMBERS, weight=4),
    *motifs("Cast(Cast(x))", dtypes=NUMBERS + BOOLEAN, weight=2),
    *motifs(
        "Cast(Cast(x, to='float16' | 'float16' | 'int32' | 'int64'), to=dtype(x) | 'float64')",
        "(Relu | Neg | Abs | Transpose | Reshape | Clip | ReduceSum | Add | Mul)(Cast(x))",
        "Cast((Relu | Neg | Floor | Round | Ceil | Transpose | ReduceSum | Add | Div)(x))",
        weight=2,
    ),
    *motifs(
        "Cast(Cast(x, to='float32' | 'float32' | 'int32' | 'int8' | 'uint8' | 'bool'), to=dtype(x))",
        f"{_COMPARED}(Cast(x, to='float32' | 'int32'), 0.5 | 2 | -1.5)",
        "Cast((Div | Mul)(Cast(x, to='float32'), 2 | 0.5 | 3), to=dtype(x))",
        dtypes=INTEGERS,
        weight=2,
    ),
    *motifs(
        "k = target(x); (Add | Mul | Sub | Equal | Less)(Cast(x, to=k), Cast(y, to=k))",
        "Cast(x, to=dtype(x)) | CastLike(Cast(x), x) | CastLike(x)",
        "a = Cast(c); Add(Cast(x, to=dtype(a)), a)",
        "Add(x, Cast(Cast(c), to=dtype(x)))",
        dtypes=NUMBERS,
    ),
]
MOTIFS = [*_NEUTRAL, *_ARITHMETIC, *_FUNCTIONS, *_LIMITS, *_CHOICES, *_CASTS]
