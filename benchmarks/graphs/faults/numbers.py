"""Casts, integers and quantized codes, taken for real numbers."""

import numpy as np

from benchmarks.graphs.editing import Edit, Node, need
from benchmarks.graphs.faults.fault import fault
from conformance.core.dtypes import FLOATS


@fault("Cast", "t = Cast(x, to='float16'); y = Cast(t, to='float32')", x=(4,))
def first_cast_loses_something(g: Edit, n: Node) -> str:
    x = g.maker(n[0], "Cast")[0]
    source, middle = g.dtype(x), g.dtype(n[0])
    need(source.kind == middle.kind != "V")
    g.forgets(np.can_cast(source, middle))
    return g.like(n, x)


@fault(
    "Greater Less",
    "t = Cast(x, to='float32'); y = Less(t, c)",
    x=np.array([1, 2, 3], np.int32),
    c=2.5,
)
def threshold_of_integers_is_a_fraction(g: Edit, n: Node) -> str:
    x, c = g.maker(n[0], "Cast")[0], g.real(n[1])
    need(g.dtype(x).kind == "i" and np.all(np.abs(c) < 127))
    g.forgets(np.all(c % 1 == 0))
    return g.op(n.kind, x, g.store(np.trunc(c), x))


@fault("Mul", "t = Div(x, a); y = Mul(t, b)", x=[3, 5], a=2, b=4)
def quotient_was_truncated(g: Edit, n: Node) -> str:
    t, b = g.with_const(n)
    div = g.maker(t, "Div")
    if g.dtype(b).name in FLOATS:
        return g.op("Mul", div[0], g.store(g.real(b) / g.real(div[1]), b))
    need(g.const(div[1]).all() and not (g.const(b) % g.const(div[1])).any())
    g.forgets(False)
    return g.op("Mul", div[0], g.store(g.const(b) // g.const(div[1]), b))


@fault("Div", "t = Div(a, b); y = Add(x, t)", x=[1], a=[-7], b=[2])
def folded_division_rounds_down(g: Edit, n: Node) -> str:
    a, b = g.const(n[0]), g.const(n[1])
    need(a.dtype.kind in "iu" and b.all())
    return g.store((a - np.fmod(a, b)) // b if g.careful else a // b, n[0])


@fault("Mod", "y = Mod(x, c, fmod=1)", x=[-3, 5], c=4)
def remainder_has_the_dividends_sign(g: Edit, n: Node) -> str:
    c = g.const(n[1])
    need(c.dtype.kind in "iu" and np.all(c > 0) and not (c & (c - 1)).any())
    g.forgets(not n.attrs["fmod"] or c.dtype.kind == "u")
    return g.op("BitwiseAnd", n[0], g.store(c - 1, n[1]))


@fault(
    "QuantizeLinear",
    "t = DequantizeLinear(x, s, a); y = QuantizeLinear(t, s, b)",
    x=np.array([9, 40], np.uint8),
    s=0.5,
    a=np.uint8(3),
    b=np.uint8(8),
)
def requantized_with_another_zero_point(g: Edit, n: Node) -> str:
    codes = g.maker(n[0], "DequantizeLinear")
    need(g.dtype(codes[0]) == g.dtype(n.out) and g.scalar(codes[1]) == g.scalar(n[1]))
    need(g.dtype(n[1]) == np.float32 and g.dtype(n.out).kind in "iu")
    g.forgets(_zero_point(g, codes) == _zero_point(g, n))
    return codes[0]


@fault(
    "QuantizeLinear",
    "t = Relu(x); y = QuantizeLinear(t, s, z)",
    x=[-2.0, 1.0],
    s=0.5,
    z=np.uint8(9),
)
def codes_reach_below_the_relu(g: Edit, n: Node) -> str:
    x = g.maker(n[0], "Relu")[0]
    need(g.dtype(n.out).kind in "iu" and g.scalar(n[1]) > 0)
    g.forgets(_zero_point(g, n) == np.iinfo(g.dtype(n.out)).min)
    return g.like(n, x, *n.inputs[1:])


@fault(
    "Transpose",
    "t = DequantizeLinear(x, s, axis=0); y = Transpose(t)",
    x=np.array([[1, 2], [3, 4]], np.int8),
    s=[0.5, 2.0],
)
def scales_stay_on_their_old_axis(g: Edit, n: Node) -> str:
    codes = g.maker(n[0], "DequantizeLinear")
    need(g.rank(codes[1]) <= 1 and not codes.attrs.get("block_size"))
    g.forgets(g.rank(codes[1]) == 0)
    return g.like(codes, g.like(n, codes[0]), *codes.inputs[1:])


def _zero_point(g: Edit, n: Node) -> int:
    return g.scalar(n[2]) if n[2] else 0
