"""Tensors that have several readers, and nodes or constants that only look alike."""

import numpy as np

from benchmarks.graphs.editing import Edit, Node, need
from benchmarks.graphs.faults.fault import fault

_UNARY = "Softmax LogSoftmax LeakyRelu Elu HardSigmoid Transpose Flatten Cast ArgMax ArgMin"
_BINARY = "Add Mul Sub Div Pow MatMul Max Min And Or Xor Equal Less Greater"
_COMMUTATIVE = ("Add", "Mul", "Max", "Min", "And", "Or", "Xor", "Equal")


@fault(
    "Mul",
    "t = MatMul(x, w); y = Mul(t, c); y2 = MatMul(x2, w)",
    x=(2, 3),
    x2=(2, 3),
    w=(3, 2),
    c=2.0,
)
def scaled_weights_are_shared(g: Edit, n: Node) -> str:
    t, c = g.with_const(n)
    w = g.maker(t, "MatMul")[1]
    need(g.readers(t) == 1 and t not in g.model.outputs and g.rank(c) <= g.rank(t))
    g.forgets(g.readers(w) == 1 and w not in g.model.outputs)
    g.store(g.real(w) * float(g.scalar(c)), w, name=w)
    return t


@fault("Add Mul", "y = Mul(x, a); y2 = Mul(y, b)", x=(3,), a=2.0, b=3.0)
def merged_intermediate_is_an_output(g: Edit, n: Node) -> str:
    t, b = g.with_const(n)
    _, a = g.with_const(g.maker(t, n.kind))
    need(g.readers(t) == g.readers(a) == 1 and g.shape(t) == g.shape(n.out))
    need(a not in g.model.outputs)
    g.forgets(t not in g.model.outputs)
    g.store((np.add if n.kind == "Add" else np.multiply)(g.real(a), g.real(b)), a, name=a)
    return t


@fault(
    "Add", "t = Conv(x, w, b); y = Add(t, c); y2 = Relu(t)", x=(1, 1, 3), w=(2, 1, 2), b=(2,), c=0.5
)
def shifted_layer_has_another_reader(g: Edit, n: Node) -> str:
    t, c = g.with_const(n)
    b = g.maker(t, "Conv", "BatchNormalization", "InstanceNormalization", "LayerNormalization")[2]
    need(g.readers(b) == 1 and {t, b}.isdisjoint(g.model.outputs) and g.rank(c) <= g.rank(t))
    g.forgets(g.readers(t) == 1)
    g.store(g.real(b) + float(g.scalar(c)), b, name=b)
    return t


@fault(_UNARY, "a = Softmax(x, axis=0); b = Softmax(x, axis=1); y = Add(a, b)", x=(2, 2))
def twins_have_other_attributes(g: Edit, n: Node) -> str:
    need(twins := [each for each in _earlier(g, n) if each.inputs == n.inputs])
    g.forgets(twins[0].attrs == n.attrs)
    return twins[0].out


@fault(_BINARY, "a = Sub(x, x2); b = Sub(x2, x); y = Mul(a, b)", x=(3,), x2=(3,))
def twins_have_swapped_operands(g: Edit, n: Node) -> str:
    need(twins := [each for each in _earlier(g, n) if sorted(each.inputs) == sorted(n.inputs)])
    g.forgets(n.kind in _COMMUTATIVE or twins[0].inputs == n.inputs)
    return twins[0].out


@fault(_BINARY, "t = Add(x, a); y = Mul(t, b)", x=(2, 2), a=[[1.0, 2.0]], b=[[1.0], [2.0]])
def equal_constants_have_other_shapes(g: Edit, n: Node) -> str:
    own = g.const(n[1])
    alike = (name for name, c in g.model.constants.items() if c.tobytes() == own.tobytes())
    first = next(name for name in alike if g.dtype(name) == own.dtype)
    need(first != n[1])
    g.forgets(g.shape(first) == own.shape)
    return g.like(n, n[0], first, *n.inputs[2:])


def _earlier(g: Edit, n: Node) -> list[Node]:
    return [each for each in g.model.nodes[: g.model.nodes.index(n)] if each.kind == n.kind]
