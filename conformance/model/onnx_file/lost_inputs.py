"""A conversion has changed a model that now fails on inputs which its original takes."""

from collections.abc import Iterable

from msgspec.structs import replace

from conformance.core.values import as_value
from conformance.model.comparing.interfaces import cast_for
from conformance.model.graph.graph import Graph
from conformance.model.inputs import taking
from conformance.model.inputs.trial import Harm, tried
from conformance.model.layers.running import Runner
from reports.format.comparison import ModelComparison, Parting
from reports.format.layers import NOT_FINITE


def parting_on(runner: Runner, original: Graph) -> Parting | None:
    """At the node that fails, if the runtime fails too and the original has an answer."""
    model = runner.model
    inputs = {name: as_value(array) for name, array in model.inputs.items()}
    if not (failure := tried(model.graph, inputs, until_failure=True).failure):
        return None
    theirs = cast_for(original, inputs)
    trial = tried(taking(original, theirs), theirs, until_failure=True)
    is_answered = trial.outputs.keys() >= original.writers.keys() & original.outputs
    if trial.failure or trial.harms[Harm.VOID] or not is_answered or not runner.deployed().fault:
        return None
    node = model.graph.nodes[failure.at]
    namesake = [each for each in original.nodes if each.name == node.name][:1]
    return Parting(
        (node.name,),
        node.op_type,
        tuple(each.name for each in namesake),
        "".join(each.op_type for each in namesake),
        f"it runs on {model.label}, where this node fails",
        NOT_FINITE,
        inputs=model.label,
    )


def with_partings(found: ModelComparison, partings: Iterable[Parting | None]) -> ModelComparison:
    for each in partings:
        if each and each.nodes[0] not in found.parts_at:
            parts_at, every = (*found.parts_at, *each.nodes), (*found.partings, each)
            found = replace(found, verdict="differs", parts_at=parts_at, partings=every)
    return found
