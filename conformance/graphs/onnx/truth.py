"""What a whole graph may give, whatever an honest optimiser has made of it."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from conformance.core.dtypes import FLOATS, dtype_under, numpy_dtype, rounded, widened
from conformance.core.graph_case import GraphCase
from conformance.core.op import Axis
from conformance.frontends.onnx.evaluation import BEYOND, Value, evaluated, held
from conformance.frontends.onnx.protos import type_of
from conformance.graphs.onnx.protos import model_of, proto_of
from conformance.graphs.trials import Expectation
from conformance.judging.judge import Truth
from conformance.model.graph.subgraph import Subgraph, answer_from, case_of
from reference.numerics import Answer, Array, Bounded, Discrete, Precision, Tracked
from reference.shared.quantization import Dequantized

# An optimiser may regroup these, as when it turns (x + a)·b into x·b + a·b. That moves the result
# as a few roundings of their first so many operands would.
_REGROUPED = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Sum", "Mean", "MatMul", "Gemm", "Einsum"), 99),
    **dict.fromkeys(("Conv", "ConvTranspose", "BatchNormalization"), 99),
    **dict.fromkeys(("Exp", "Log", "Sqrt", "Reciprocal", "Pow", "Softmax", "LogSoftmax"), 1),
    **dict.fromkeys(("ReduceSum", "ReduceMean", "AveragePool", "GlobalAveragePool", "CumSum"), 1),
    "LpPool": 1,  # As a mean times the size of its window.
}
_ROUNDINGS = 2
# ONNX documents this default as 1e-5, and stores it in float32. An optimiser may take either.
_EPSILON_GAP = abs(1e-5 - float(np.float32(1e-5)))
_CASTS = ("Cast", "CastLike")
# A factor may move past a Clip, whose limit is then divided by it and multiplied again.
_SCALING = ("Mul", "Div")


class Evaluation:
    """The true value and the bound of each tensor, as nodes are added one by one."""

    def __init__(self, opset: int, given: Mapping[str, Value], like: Precision) -> None:
        self.opset, self.values, self._like = opset, dict(given), like
        self._before_cast: dict[str, Value] = {}
        self._kinds: dict[str, str] = {}

    def add(self, node: onnx.NodeProto) -> None:
        """Raises `ValueError`, and then changes nothing, if the node has no answer."""
        kind, taken = type_of(node), dict(self.values)
        try:
            with np.errstate(all="ignore"):
                for name in node.input[: _REGROUPED.get(kind, 0)]:
                    taken |= {name: _loosened(self.values[name], self._like)} if name else {}
                if _has_the_default_epsilon(node):
                    taken[node.input[4]] = _with_either_epsilon(taken[node.input[4]])
                if kind in _CASTS and (name := node.input[0]) in self._before_cast:
                    taken[name] = _as_stored(taken[name], self._before_cast[name])
                found = evaluated([node], self.opset, taken, self._like)
                if kind == "Clip" and self._kinds.get(node.input[0]) in _SCALING:
                    found[node.output[0]] = _loosened(found[node.output[0]], self._like)
            self.values |= {
                n: _typed(found[n], taken.get(node.input[0] if node.input else ""))
                for n in node.output
                if n
            }
        except BEYOND as error:
            raise ValueError(f"{node.op_type} has no answer: {error}") from None
        self._kinds |= dict.fromkeys(node.output, kind)
        if kind in _CASTS:
            self._before_cast[node.output[0]] = self.values[node.input[0]]

    def keep(self, names: Container[str]) -> None:
        """Forgets the other tensors."""
        self.values = {name: each for name, each in self.values.items() if name in names}
        self._before_cast = {n: each for n, each in self._before_cast.items() if n in names}
        self._kinds = {name: each for name, each in self._kinds.items() if name in names}

    def tensors(self) -> dict[str, Array]:
        return {name: concrete(value) for name, value in self.values.items()}


class _WholeGraph(Subgraph):
    def answers(self, precision: Precision, /, *inputs: Any, **named: Any) -> tuple[Answer, ...]:
        found = evaluation_of(self.nodes, self.opset, named, precision)
        return tuple(_answer(found.values[name]) for name in self.outputs)


def evaluation_of(
    nodes: Sequence[onnx.NodeProto], opset: int, given: Mapping[str, Value], like: Precision
) -> Evaluation:
    found = Evaluation(opset, given, like)
    for node in nodes:
        found.add(node)
    return found


def expected(case: GraphCase, precision: str = "", done: Evaluation | None = None) -> Expectation:
    """Raises `ValueError`. Whoever built the graph node by node may have the evaluation `done`."""
    nodes, like = [proto_of(node, case.opset) for node in case.nodes], like_for(precision)
    found = done or evaluation_of(nodes, case.opset, case.given, like)
    as_op = case_of(nodes, case.opset, case.given, case.outputs, _WholeGraph)
    answers = tuple(_answer(found.values[name]) for name in case.outputs)
    names = dict(enumerate(case.outputs)) if len(case.outputs) > 1 else {}
    truth = Truth(as_op, Precision.of(_widest(answers, case), precision), answers, names=names)
    outlines = [(truth.dtype(at), np.shape(each.value)) for at, each in enumerate(answers)]
    model, axes = model_of(case, nodes, outlines)
    _check_inferred_axes(axes, found.values)
    dynamic = {name: own for name, own in axes.items() if any(isinstance(n, str) for n in own)}
    return Expectation(case, truth, model, found.tensors, dynamic | dict(case.axes))


def _check_inferred_axes(axes: Mapping[str, Sequence[Axis]], values: Mapping[str, Value]) -> None:
    """A pass may trust what ONNX infers. At opset 10 that overlooks a Slice's negative axis, and
    before 22 it counts a pool's window that starts past the input.
    """
    sizes: dict[str, int] = {}
    for name in filter(values.__contains__, axes):
        value = values[name]
        shape = np.shape(value if isinstance(value, np.ndarray | np.generic) else value.value)
        if len(axes[name]) not in (0, len(shape)):  # As after an old Squeeze of unsorted axes.
            raise ValueError(f"ONNX infers {len(axes[name])} axes for {name}, not {len(shape)}")
        for axis, size in zip(axes[name], shape, strict=False):
            inferred = sizes.setdefault(axis, size) if isinstance(axis, str) else axis
            if inferred != size:
                raise ValueError(f"the axis {axis} has the size {inferred}, and {size} in {name}")


def like_for(precision: str) -> Precision:
    """Each tensor has its own dtype, so of this only what is declared counts."""
    return Precision.of(FLOATS[0], precision)


def concrete(value: Value) -> Array:
    """The true value, rounded to its dtype."""
    if isinstance(value, Tracked):
        return rounded(value.value, dtype_under(value.p).name)
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    return rounded(value.value, value.dtype) if value.dtype else np.asarray(value.value)


def _typed(value: Value, operand: Value | None) -> Value:
    """An answer in reals that names no dtype has that of its op's first operand."""
    if isinstance(value, Bounded | Discrete) and not value.dtype and value.value.dtype.kind == "f":
        return value if operand is None else replace(value, dtype=concrete(operand).dtype.name)
    return value


def _answer(value: Value) -> Answer:
    """An op's check of its outputs together takes those of that op, and not a graph's."""
    found = answer_from(value)
    return replace(found, mismatch=lambda outputs: None) if found.mismatch else found


def _widest(answers: Sequence[Answer], case: GraphCase) -> str:
    """The judge works in one type, which must hold every output."""
    reals = [each.dtype for each in answers if each.dtype in FLOATS]
    return max(reals, key=lambda name: numpy_dtype(name).itemsize, default=case.dtype)


def _loosened(value: Value, like: Precision) -> Value:
    """Dequantized reals stay as they are, since a runtime may compute on their codes."""
    x = held(value, like) if isinstance(value, np.ndarray) else value
    if not isinstance(x, Tracked) or isinstance(x, Dequantized) or x.p.values_only:
        return x
    size = x.size
    return x.within(_ROUNDINGS * x.p.u * size + np.minimum(size, x.p.tiny))


def _has_the_default_epsilon(node: onnx.NodeProto) -> bool:
    """Of a norm that adds it to its last input."""
    is_given = any(each.name == "epsilon" for each in node.attribute)
    return type_of(node) == "BatchNormalization" and not is_given


def _with_either_epsilon(variance: Value) -> Value:
    return variance.within(_EPSILON_GAP) if isinstance(variance, Tracked) else variance


def _as_stored(value: Value, before: Value) -> Value:
    """A cast there and back is how a graph asks for a rounding, so no optimiser may drop it."""
    source = held(before) if isinstance(before, np.ndarray) else before
    if not (isinstance(value, Tracked) and isinstance(source, Tracked)):
        return value
    if value.p.storage.digits >= source.p.storage.digits or value.p.values_only:
        return value
    # A cast from float64 may pass through float32.
    reach = source.radius + source.size * 2.0**-24 * (source.p.storage.digits > 24)
    name = dtype_under(value.p).name
    low, high = (widened(rounded(source.value + sign * reach, name)) for sign in (-1, 1))
    if not np.isfinite(high - low).all():
        return value
    radius = (high - low) / 2 + np.where(np.abs(low) < value.p.flush, value.p.flush, 0)
    return replace(value, value=(low + high) / 2, radius=radius, likely=radius, addends=None)
