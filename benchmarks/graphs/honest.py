"""Passes that keep a model's meaning, and round in another way."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper

from benchmarks.graphs.editing import Edit, Node, Rule, need, rewritten

Pass = Callable[[bytes], bytes]
_FOLDED: dict[str, Any] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Log": np.log,
    "Tanh": np.tanh,
    "MatMul": np.matmul,
}
_MODERATE = 1e4  # A product of a few such factors is far from overflow, but for float16.
_WITH_FUNCTIONS = 8  # The IR version.


def folded_in_float64(g: Edit, n: Node) -> str:
    return g.store(_FOLDED[n.kind](*map(g.real, n.inputs)), n[0])


def regrouped(g: Edit, n: Node) -> str:
    """(x + a) + b is x + (a + b), and so with products."""
    t, b = g.with_const(n)
    x, a = g.with_const(g.maker(t, n.kind))
    return g.op(n.kind, x, g.store(_FOLDED[n.kind](g.real(a), g.real(b)), x))


def sums_from_the_right(g: Edit, n: Node) -> str:
    inner = g.maker(n[0], "Add")
    need(g.dtype(n.out).name in ("float32", "float64"))
    return g.op("Add", inner[0], g.op("Add", inner[1], n[1]))


def distributed(g: Edit, n: Node) -> str:
    """(x + a)·b is x·b + a·b."""
    t, b = g.with_const(n)
    x, a = g.with_const(g.maker(t, "Add"))
    need(g.dtype(x) != np.float16 and np.all(np.abs(g.real(b)) < _MODERATE))
    return g.op("Add", g.op("Mul", x, b), g.store(g.real(a) * g.real(b), x))


def times_the_reciprocal(g: Edit, n: Node) -> str:
    need(np.isfinite(g.real(n[1])).all())
    return g.op("Mul", n[0], g.store(1 / g.real(n[1]), n[1]))


def batch_norm_as_scale_and_shift(g: Edit, n: Node) -> str:
    need(not n.attrs.get("training_mode") and g.rank(n[0]) >= 2)
    shape = (-1,) + (1,) * (g.rank(n[0]) - 2)
    scale, shift, mean, variance = (g.real(name).reshape(shape) for name in n.inputs[1:])
    factor = scale / np.sqrt(variance + n.attrs["epsilon"])
    scaled = g.op("Mul", n[0], g.store(factor, n[0]))
    return g.op("Add", scaled, g.store(shift - mean * factor, n[0]))


def outlined(content: bytes) -> bytes:
    """The last node becomes a call of a function."""
    model = onnx.load_from_string(content)
    last = model.graph.node[-1]
    names = [[*dict.fromkeys(filter(None, side))] for side in (last.input, last.output)]
    model.functions.append(
        helper.make_function("local", "Last", *names, [last], model.opset_import)
    )
    last.CopyFrom(helper.make_node("Last", *names, domain="local"))
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.ir_version = max(model.ir_version, _WITH_FUNCTIONS)
    return model.SerializeToString()


_RULES: dict[Rule, tuple[str, ...]] = {
    folded_in_float64: tuple(_FOLDED),
    regrouped: ("Add", "Mul"),
    sums_from_the_right: ("Add",),
    distributed: ("Mul",),
    times_the_reciprocal: ("Div",),
    batch_norm_as_scale_and_shift: ("BatchNormalization",),
}
PASSES: dict[str, Pass] = {
    rule.__name__: functools.partial(rewritten, kinds=kinds, rule=rule)
    for rule, kinds in _RULES.items()
} | {"outlined": outlined}
