"""Tells apart changes that lie so close together that the two models do not meet between them."""

from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.in_reals import InReals


def first_change(found: Alignment, name: str, other: str) -> tuple[str, str]:
    """The unmatched tensor `name` stands for the original's `other`. This goes back from there in both
    models, while their nodes are each other's: by name, or since they give the same of the same inputs.
    """
    pair = found.pair
    while True:
        at, theirs = _maker(pair.converted, name), _maker(pair.original, other)
        if at is None or theirs is None or not (inputs := _unmatched_inputs(found, at, theirs)):
            return name, other
        is_namesake = pair.converted.graph.nodes[at].name == pair.original.graph.nodes[theirs].name
        if not (is_namesake or _gives(found, at, inputs, other)):
            return name, other
        name, other = next(iter(inputs.items()))
        name = _unrounded(pair.converted, name)


def _maker(model: InReals, name: str) -> int | None:
    return model.graph.writers.get(_unrounded(model, name))


def _unrounded(model: InReals, name: str) -> str:
    graph = model.graph
    while (
        name in graph.writers and (node := graph.nodes[graph.writers[name]]).op_type == "Identity"
    ):
        name = node.input[0]
    return name


def _unmatched_inputs(found: Alignment, at: int, theirs: int) -> dict[str, str]:
    """Each with the one in its place in the original. There are none unless all of them fit."""
    pair, inputs = found.pair, {}
    own, others = (
        [*filter(model.is_varying, model.graph.nodes[node].input)]
        for model, node in ((pair.converted, at), (pair.original, theirs))
    )
    if len(own) != len(others):
        return {}
    shared = {each for tensor in found.tensors.values() for each in tensor.matches}
    for name, other in zip(own, others, strict=True):
        if other not in found.matches(name):
            tensor = found.tensors.get(name)
            if not tensor or tensor.matches or other in shared:
                return {}
            if tensor.shape != pair.true.shapes.get(other):
                return {}
            inputs[name] = other
    return inputs


def _gives(found: Alignment, at: int, inputs: dict[str, str], other: str) -> bool:
    """Whether the node gives that tensor of the original, once its inputs are the original's."""
    graph = found.pair.converted.graph
    trial = Alignment(found.pair, {**found.forced, **inputs}, found.released, dict(found.tensors))
    for each in (*sorted(graph.writers[name] for name in inputs), at):
        trial.evaluate(each)
    return any(other in trial.matches(name) for name in graph.nodes[at].output)
