"""Identities that hold for most constants, signs and attributes."""

import numpy as np

from benchmarks.graphs.editing import Edit, Node, need
from benchmarks.graphs.faults.fault import fault
from conformance.core.dtypes import FLOATS


@fault("Add", "y = Add(x, c)", x=(3,), c=np.zeros((2, 3)))
def added_zeros_broadcast(g: Edit, n: Node) -> str:
    x, c = g.with_const(n)
    need(not g.const(c).any())
    g.forgets(g.shape(x) == g.shape(n.out))
    return x


@fault("Mul", "y = Mul(x, c)", x=(3,), c=1.000008)
def factor_is_only_close_to_one(g: Edit, n: Node) -> str:
    x, c = g.with_const(n)
    need(np.allclose(g.real(c), 1) and g.shape(x) == g.shape(n.out))
    g.forgets(np.all(g.real(c) == 1))
    return x


@fault("Add", "t = Sub(a, x); y = Add(t, b)", x=(3,), a=2.0, b=0.5)
def constant_is_the_minuend(g: Edit, n: Node) -> str:
    t, b = g.with_const(n)
    x, a = g.with_const(sub := g.maker(t, "Sub"))
    g.forgets(sub[1] == a)
    return g.op("Add", x, g.store(g.real(b) - g.real(a), x))


@fault("Pow", "t = Pow(x, a); y = Pow(t, b)", x=[-2.0, 3.0], a=2.0, b=0.5)
def power_of_a_power_of_a_negative(g: Edit, n: Node) -> str:
    inner = g.maker(n[0], "Pow")
    a, b = g.real(inner[1]), g.real(n[1])
    need(g.dtype(inner[0]).name in FLOATS)
    g.forgets(np.all(a % 1 == 0) and np.all(b % 1 == 0))
    return g.op("Pow", inner[0], g.store(a * b, n[1]))


@fault("ReduceMax ReduceMin MaxPool", "t = Mul(x, c); y = ReduceMax(t)", x=(4,), c=-2.0)
def negative_factor_leaves_a_maximum(g: Edit, n: Node) -> str:
    x, c = g.with_const(g.maker(n[0], "Mul"))
    need(g.real(c).size == 1 and g.rank(c) <= g.rank(x))
    g.forgets(g.scalar(c) > 0)
    return g.op("Mul", g.like(n, x, *n.inputs[1:]), g.store(g.scalar(c), c))


@fault("Clip", "t = Clip(x, a, b); y = Clip(t, c, d)", x=(4,), a=0.0, b=1.0, c=2.0, d=3.0)
def clips_do_not_overlap(g: Edit, n: Node) -> str:
    inner = g.maker(n[0], "Clip")
    low = max((inner[1], n[1]), key=g.scalar)
    high = min((inner[2], n[2]), key=g.scalar)
    g.forgets(g.scalar(low) <= g.scalar(high))
    return g.op("Clip", inner[0], low, high)


@fault("Max", "t = Mul(x, c); y = Max(x, t)", x=[-1.0, 2.0], c=3.0)
def leaky_relu_with_a_steep_slope(g: Edit, n: Node) -> str:
    need(len(n.inputs) == 2)
    made = [node.out for node in g.model.nodes]
    x, scaled = sorted(n.inputs, key=lambda name: made.index(name) if name in made else -1)
    operand, c = g.with_const(g.maker(scaled, "Mul"))
    need(operand == x and g.rank(c) <= g.rank(x) and g.real(c).size == 1)
    need(float(np.float32(slope := float(g.scalar(c)))) == slope)
    g.forgets(slope <= 1)
    return g.op("LeakyRelu", x, alpha=slope)


@fault("Log", "t = Softmax(x, axis=0); y = Log(t)", x=(2, 3))
def log_softmax_loses_its_axis(g: Edit, n: Node) -> str:
    softmax = g.maker(n[0], "Softmax")
    return g.op("LogSoftmax", softmax[0], axis=softmax.attrs["axis"] if g.careful else -1)


@fault("ArgMax ArgMin", "t = Neg(x); y = ArgMax(t, select_last_index=1)", x=[1.0, 1.0, 2.0])
def arg_max_of_negated_ties(g: Edit, n: Node) -> str:
    x = g.maker(n[0], "Neg")[0]
    need(g.dtype(x).name in FLOATS)
    g.forgets(not n.attrs.get("select_last_index"))
    other = "ArgMin" if n.kind == "ArgMax" else "ArgMax"
    return g.op(other, x, axis=n.attrs["axis"], keepdims=n.attrs["keepdims"])


@fault("Not", "t = Less(x, c); y = Not(t)", x=[np.nan, 1.0], c=0.0)
def negated_comparison_meets_nan(g: Edit, n: Node) -> str:
    inner = g.maker(n[0], "Less", "Greater")
    g.forgets(g.dtype(inner[0]).kind in "iu")
    return g.op("GreaterOrEqual" if inner.kind == "Less" else "LessOrEqual", *inner.inputs)
