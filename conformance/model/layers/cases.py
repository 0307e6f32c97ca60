"""A layer as a case of the catalogue, which a ledger entry can match."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import rounded
from conformance.core.errors import UsageError
from conformance.files.cases import attributes
from conformance.frontends.onnx.evaluation import BEYOND, evaluated, held
from conformance.judging.judge import Truth
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.grouping import Layer
from conformance.ops import CATALOGUE
from reference.numerics import Array
from reference.numerics.tracked import Tracked


def cases_of(model: ModelWithInputs, layer: Layer, inputs: Mapping[str, Array]) -> Iterator[Case]:
    """From the references that its last node calls, and from an op of the node's own name."""
    *before, last = (model.graph.nodes[at] for at in layer.nodes)
    calls: list[Any] = []
    try:
        given = {**inputs, **{name: model.graph.weight(name) for name in layer.weights}}
        values = evaluated(before, model.graph.opset, given)
        if not all(isinstance(values[name], np.ndarray) for name in last.input if name):
            return
        taken = {name: held(values[name]) for name in last.input if name}  # type: ignore[arg-type]
        noting = {
            n: replace(x, p=replace(x.p, calls=calls))
            for n, x in taken.items()
            if isinstance(x, Tracked)
        }
        evaluated([last], model.graph.opset, taken | noting)
    except BEYOND:
        return
    dtype = str(model.dtype(layer.outputs[0]))
    for name, args, named in [*calls[:1], (last.op_type.lower(), [*taken.values()], {})]:
        if (op := CATALOGUE.ops.get(name)) and dtype in op.dtypes:
            bound = dict(zip(op.inputs, args, strict=False)) | named
            try:
                arrays = {k: _array(bound[k], dtype) for k in op.inputs if bound.get(k) is not None}
                attrs = attributes(op, {k: v for k, v in bound.items() if k not in op.inputs})
                Truth.of(case := Case(op, dtype, arrays, attrs))
            except (UsageError, *BEYOND):
                continue
            yield case


def _array(value: Any, dtype: str) -> Array:
    return rounded(value.value, dtype) if isinstance(value, Tracked) else np.asarray(value)
