"""The values in a set of inputs that a Python caller gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conformance.core.dtypes import numpy_dtype
from conformance.core.errors import UsageError
from conformance.model.graph.graph import Graph
from conformance.planning.check_request import is_instance


def values_of(given: Any, graph: Graph) -> dict[str, Any]:
    """By name. A tuple has them in the model's order, and an array by itself is the first."""
    if isinstance(given, np.ndarray) or is_instance(given, "torch", "Tensor"):
        given = (given,)
    if isinstance(given, tuple):
        if len(given) > len(graph.inputs):
            raise UsageError(f"has {len(given)} arrays, and the model takes {len(graph.inputs)}")
        given = dict(zip(graph.inputs, given, strict=False))
    if not isinstance(given, Mapping):
        raise UsageError(f"must be a dict of arrays or a path, not {type(given).__name__}")
    return {str(name): _plain(value) for name, value in given.items()}


def _plain(value: Any) -> Any:
    """A copy, so that nothing can write to the caller's own."""
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if not is_instance(value, "torch", "Tensor"):
        return value.copy() if isinstance(value, np.ndarray) else value
    tensor = value.detach().cpu()
    if str(tensor.dtype) == "torch.bfloat16":
        return tensor.float().numpy().astype(numpy_dtype("bfloat16"))
    return tensor.numpy().copy()
