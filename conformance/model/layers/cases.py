"""A layer as a case of the catalogue, which a ledger entry can match."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from conformance.core.case import Case
from conformance.core.dtypes import CODES, dtype_under, rounded
from conformance.core.errors import UsageError
from conformance.core.layouts import CONSTANT
from conformance.core.values import is_narrow, ordinary
from conformance.files.cases import attributes
from conformance.frontends.onnx import integers
from conformance.frontends.onnx.evaluation import BEYOND, evaluated, node_of, with_reals_held
from conformance.frontends.onnx.node import OpCall
from conformance.frontends.onnx.protos import type_of
from conformance.frontends.onnx.rules import RULES
from conformance.judging.judge import Truth
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.grouping import Layer
from conformance.ops import CATALOGUE
from reference.numerics import Array, Tracked, domain


@dataclass(frozen=True)
class Nodes:
    """Some nodes with all that they are `given`. `computing` are the places of those that do more than
    move data, and of the last. `dtype` is that of the first output.
    """

    nodes: Sequence[onnx.NodeProto]
    opset: int
    given: Mapping[str, Array]
    weights: Collection[str]
    outputs: Sequence[str]
    computing: Sequence[int]
    dtype: str
    precision: str = ""

    @staticmethod
    def of(model: ModelWithInputs, layer: Layer, inputs: Mapping[str, Array]) -> "Nodes":
        graph = model.graph
        return Nodes(
            [graph.nodes[at] for at in layer.nodes],
            graph.opset,
            {**inputs, **{name: graph.weight(name) for name in layer.weights}},
            layer.weights,
            layer.outputs,
            [i for i, at in enumerate(layer.nodes) if model.computes[at] or at == layer.last],
            str(model.dtype(layer.outputs[0])),
            model.precision,
        )


def cases_of(part: Nodes) -> Iterator[Case]:
    """The call of an op that its last node is, if the catalogue has that op."""
    *before, last = part.nodes
    try:
        values = evaluated(before, part.opset, part.given)
        if not all(isinstance(values[name], np.ndarray) for name in last.input if name):
            return
        taken = [values[name] if name else None for name in last.input]
        node = with_reals_held(node_of(last, part.opset, taken))
        if found := integers.call_of(type_of(last), node):
            dtype = node[0].dtype.name
        else:
            found, dtype = RULES[type_of(last)](node), dtype_under(node.p).name
        if not isinstance(found, OpCall):
            return
        case = _case(found, dtype)
        # A node that has weights is taken to have all that the op may have.
        if any(name in part.weights for name in last.input[1:]):
            constants = (name for name in case.inputs if case.op.inputs[name].constant)
            case = replace(case, layouts=dict.fromkeys(constants, CONSTANT))
        Truth.of(case)
        case.variant()  # A node may take more axes than the op, as in a Gemm's bias.
    except (UsageError, *BEYOND):
        return
    yield case


def _case(call: OpCall, dtype: str) -> Case:
    """`dtype` is the node's. An op on codes is tested in that of its first input."""
    op, attrs = CATALOGUE.ops[call.op.name].in_dtype(dtype), dict(call.attrs)
    dtype = dtype_under(call.p).name if call.p else dtype
    dtype = call.inputs[0].dtype.name if op.dtypes == CODES else dtype
    domain.require(dtype in op.dtypes, f"{op.name} is not tested in {dtype}")
    named = zip(op.inputs, call.inputs, strict=False)
    arrays = {name: _array(each, dtype) for name, each in named if each is not None}
    for array in arrays.values():
        attrs |= {"format": array.dtype.name} if is_narrow(array.dtype) else {}
    return Case(op, dtype, {k: ordinary(v) for k, v in arrays.items()}, attributes(op, attrs))


def _array(value: Any, dtype: str) -> Array:
    return rounded(value.value, dtype) if isinstance(value, Tracked) else np.asarray(value)
