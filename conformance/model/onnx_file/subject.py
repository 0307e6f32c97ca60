"""What is to be checked: a model on each set of its inputs, and the original that it must still be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import EncodeError

from conformance.core.errors import UsageError, located
from conformance.core.values import as_array
from conformance.model.comparing import interfaces
from conformance.model.comparing.comparison import DEFAULT_BUDGET, Original
from conformance.model.graph.graph import Graph, axes_of
from conformance.model.graph.reading import graph_of, read_model
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.inputs import accepted, taking
from conformance.model.inputs.files import values_in
from conformance.model.inputs.generating import Drawing, drawing_for
from conformance.model.inputs.in_memory import values_of
from conformance.model.inputs.shapes import check_shape
from conformance.model.layers.advice import label_of
from conformance.planning.check_request import CheckRequest
from conformance.planning.options import PATH
from conformance.planning.settings import Settings


@dataclass(frozen=True)
class OnnxSubject:
    """Where the inputs are generated, `drawing` gives them at further sizes."""

    models: Sequence[ModelWithInputs]
    original: Original | None = None
    drawing: Drawing | None = None


def subject_of(request: CheckRequest, settings: Settings) -> OnnxSubject:
    graph, original, limit = _graph(request.model, request.name), None, settings.memory_limit
    if request.against is not None:
        name = request.against if isinstance(request.against, str) else "the original"
        budget = request.allowed_error or DEFAULT_BUDGET
        original = Original(name, _graph(request.against, name), budget)
        interfaces.check_interfaces(original.graph, graph)
    if not request.inputs:
        both = _fitting_both(graph, original.graph) if original else graph
        drawing = drawing_for(both, request.shape, settings.seed, limit)
        model = _with(graph, drawing.inputs, settings, is_generated=True)
        return OnnxSubject([replace(model, label=label_of(model))], original, drawing)
    models = []
    for label, each in _labelled(request.inputs).items():
        with located(label):
            models.append(_with(graph, _given(each, graph, original, limit), settings, label=label))
    return OnnxSubject(models, original)


def _graph(model: str | onnx.ModelProto, name: str) -> Graph:
    if isinstance(model, str):
        return read_model(Path(PATH(model)))
    with located(name):
        try:
            content = model.SerializeToString()
        except (ValueError, EncodeError):
            raise UsageError(
                "is past 2 GB. Save it with external data, and give its path"
            ) from None
        return graph_of(content)


def _labelled(inputs: Sequence[Any]) -> dict[str, Any]:
    own = "inputs[{}]" if inputs[1:] else "inputs"
    return {
        each if isinstance(each, str) else own.format(at): each for at, each in enumerate(inputs)
    }


def _with(
    graph: Graph, given: Mapping[str, Any], settings: Settings, **rest: Any
) -> ModelWithInputs:
    arrays = {name: as_array(value) for name, value in given.items()}
    return ModelWithInputs(taking(graph, given), arrays, settings.precision, **rest)


def _read(given: Any, graph: Graph, limit: float) -> dict[str, Any]:
    found = (
        values_in(Path(PATH(given)), graph) if isinstance(given, str) else values_of(given, graph)
    )
    return accepted(found, graph, limit)


def _given(given: Any, graph: Graph, original: Original | None, limit: float) -> dict[str, Any]:
    """Those that were saved for the original serve too, where the conversion changed their dtypes."""
    if original is None:
        return _read(given, graph, limit)
    try:
        found = _read(given, graph, limit)
    except UsageError as refusal:
        try:
            cast = interfaces.cast_for(graph, _read(given, original.graph, limit))
            return accepted(cast, graph, limit)
        except UsageError:
            raise refusal from None
    with located(original.name):
        for name, value in original.graph.inputs.items():
            if isinstance(array := found.get(name), np.ndarray):
                check_shape(value, array.shape)
    return found


def _fitting_both(graph: Graph, other: Graph) -> Graph:
    """The graph, with those of its dynamic axes fixed that the other one fixes."""
    inputs = [onnx.helper.make_value_info(name, v.type) for name, v in graph.inputs.items()]
    pairs = [
        (axis, size)
        for value in inputs
        if value.name in other.inputs
        for axis, own, size in zip(
            value.type.tensor_type.shape.dim,
            axes_of(value) or (),
            axes_of(other.inputs[value.name]) or (),
            strict=False,
        )
        if isinstance(own, str) and isinstance(size, int)
    ]
    if not pairs:
        return graph
    for axis, size in pairs:
        axis.dim_value = size
    weights = {name: graph.lent(name) for name in graph.weights}
    return graph.alike(graph.nodes, inputs, graph.proto.graph.output, weights)
