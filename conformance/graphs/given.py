"""A graph that a user gives, which nothing has kept small or valid."""

from conformance.backends.records import Backend, Runtime
from conformance.backends.registry import DYNAMO, GRAPH
from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.core.graph_case import ONNX_GRAPH, GraphCase
from conformance.files.arrays import MOST_ELEMENTS, listed_size
from conformance.graphs.trials import Expectation, language_of
from conformance.workers.pool import LostBuilding, Pool

_TOO_LARGE = "the graph is too large to evaluate"


def expectation_for(case: GraphCase, precision: str, pool: Pool) -> Expectation:
    """Raises `UsageError`. One node can ask for terabytes, so a worker tries first, within its limits."""
    language, source = language_of(case.language), GRAPH if case.language == ONNX_GRAPH else DYNAMO
    runtime = Runtime("reference", f"{__package__}.{case.language}", (), worker=source.worker)
    try:
        why = pool.attempt(Backend("", source, runtime), f"{__name__}:objection", case, precision)
    except LostBuilding as lost:
        why = f"{_TOO_LARGE}: {lost.message}"
    except StageError as error:
        raise RuntimeError(error.message) from None
    if why:
        raise UsageError(why)
    return language.expected(case, precision)


def objection(case: GraphCase, precision: str) -> str:
    """Why the graph cannot be judged, or nothing."""
    try:
        tensors = language_of(case.language).expected(case, precision).tensors()
    except ValueError as error:
        return f"the graph cannot be judged: {error}"
    except MemoryError as error:
        return f"{_TOO_LARGE}: {error}"
    for name, array in tensors.items():
        if listed_size(array.shape) > MOST_ELEMENTS:
            return f"{_TOO_LARGE}: {name} has more than the limit of {MOST_ELEMENTS:,} elements"
    return ""
