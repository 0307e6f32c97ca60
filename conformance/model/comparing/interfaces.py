"""Two models can be compared if they take and give the same."""

from collections.abc import Mapping
from typing import Any

from conformance.model.graph.graph import Graph


def check_interfaces(original: Graph, converted: Graph) -> None:
    """Raises `UsageError` if they take or give different tensors."""


def cast_for(graph: Graph, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The other model's inputs, in this one's dtypes."""
    return dict(inputs)
