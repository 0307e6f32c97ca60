"""What is to be checked: a model on each set of its inputs, and the original that it must still be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from conformance.core.errors import UsageError, located
from conformance.core.values import as_array
from conformance.model.comparing import interfaces
from conformance.model.comparing.comparison import DEFAULT_BUDGET, Original
from conformance.model.graph.graph import Graph, axes_of
from conformance.model.graph.reading import read_model
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.inputs import accepted, generated_inputs, read_inputs, taking
from conformance.model.inputs.shapes import check_shape
from conformance.model.layers.advice import open_sizes
from conformance.planning.settings import Settings


@dataclass(frozen=True)
class OnnxSubject:
    models: Sequence[ModelWithInputs]
    original: Original | None = None


def subject_of(
    file: str,
    inputs: Sequence[str],
    shapes: Sequence[str],
    settings: Settings,
    against: str | None = None,
    budget: float | None = None,
) -> OnnxSubject:
    if inputs and shapes:
        raise UsageError("--shape is for generated inputs, and --inputs gives their shapes itself")
    graph, original = read_model(Path(file)), None
    if against is not None:
        original = Original(against, read_model(Path(against)), budget or DEFAULT_BUDGET)
        interfaces.check_interfaces(original.graph, graph)
    if inputs:
        limit = settings.memory_limit
        given = {name: _given(Path(name), graph, original, limit) for name in dict.fromkeys(inputs)}
        models = [_with(graph, each, settings, label=name) for name, each in given.items()]
        return OnnxSubject(models, original)
    both = _fitting_both(graph, original.graph) if original else graph
    drawn = generated_inputs(both, shapes, settings.seed, settings.memory_limit)
    model = _with(graph, drawn, settings, is_generated=True)
    return OnnxSubject([replace(model, label=_sizes(model))], original)


def _with(
    graph: Graph, given: Mapping[str, Any], settings: Settings, **rest: Any
) -> ModelWithInputs:
    arrays = {name: as_array(value) for name, value in given.items()}
    return ModelWithInputs(taking(graph, given), arrays, settings.precision, **rest)


def _sizes(model: ModelWithInputs) -> str:
    return ", ".join(open_sizes(model)) or "generated inputs"


def _given(path: Path, graph: Graph, original: Original | None, limit: float) -> dict[str, Any]:
    """Those that were saved for the original serve too, where the conversion changed their dtypes."""
    if original is None:
        return read_inputs(path, graph, limit)
    try:
        found = read_inputs(path, graph, limit)
    except UsageError as refusal:
        try:
            cast = interfaces.cast_for(graph, read_inputs(path, original.graph, limit))
            return accepted(cast, graph, limit)
        except UsageError:
            raise refusal from None
    with located(path), located(original.name):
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
