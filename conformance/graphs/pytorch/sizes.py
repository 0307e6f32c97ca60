"""A program with dynamic axes is built at other sizes than it is run at, to show a size that got fixed."""

from collections.abc import Mapping

import numpy as np

from conformance.core.graph_case import GraphCase
from conformance.core.op import Axis
from conformance.graphs.pytorch.steps import Steps
from reference.numerics import Array

_MORE = 2


def axis_name(size: int) -> str:
    """Axes of one size may meet, so they have one name."""
    return f"n{size}"


def other_sizes(
    case: GraphCase, values: Mapping[str, Array]
) -> tuple[Mapping[str, Array], Mapping[str, tuple[Axis, ...]]]:
    """The inputs to build it with, and the axes of each tensor that has a dynamic one.

    They are its own inputs unless it runs on longer ones, with the same axes of size 0 and 1: PyTorch
    documents that it treats those as fixed.
    """
    own = case.inputs, case.axes
    if not case.axes:
        return own
    example = {name: _longer(array, case.axes.get(name, ())) for name, array in case.inputs.items()}
    steps = Steps({**example, **case.constants})
    try:
        for node in case.nodes:
            steps.add(node)
    except ValueError:
        return own
    axes = {}
    for name, tensor in steps.tensors.items():
        shape = values[name].shape
        if [min(size, 2) for size in shape] != [min(size, 2) for size in tensor.shape]:
            return own
        if shape != tensor.shape:
            pairs = zip(shape, tensor.shape, strict=True)
            axes[name] = tuple(size if size == other else axis_name(size) for size, other in pairs)
    return example, {**axes, **case.axes}


def _longer(array: Array, axes: tuple[Axis, ...]) -> Array:
    if not (axes and array.size):
        return array
    return np.pad(array, [(0, _MORE * isinstance(each, str)) for each in axes], "wrap")
