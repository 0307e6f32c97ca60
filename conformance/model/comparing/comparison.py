"""Sets a converted model against its original."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from conformance.model.graph.graph import Graph
from conformance.model.layers.running import Runner
from reports.format.comparison import ModelComparison

DEFAULT_BUDGET = 0.1


@dataclass(frozen=True)
class Original:
    name: str
    graph: Graph
    budget: float = DEFAULT_BUDGET


def compared(
    original: Original,
    runners: Sequence[Runner],
    trusted: Collection[str],
    tell: Callable[[str], None],
) -> ModelComparison:
    """Each runner has the converted model with one set of inputs."""
    return ModelComparison(original.name, original.budget, "not checked")
