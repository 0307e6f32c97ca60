"""What a comparison leaves unchecked."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from conformance.core.dtypes import is_float
from conformance.core.errors import folded
from conformance.core.values import is_same
from conformance.frontends.onnx.protos import type_of
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.losses import finite
from conformance.model.comparing.pair import Pair
from conformance.model.comparing.partings import Change
from conformance.model.comparing.trial import Trial
from conformance.model.graph.graph import Graph
from conformance.model.layers import coverage
from conformance.model.layers.distance import numbers
from reference.numerics import Array
from reports.format.grouping import grouped
from reports.text.wording import some


def of(trials: Sequence[Trial], trusted: Collection[str]) -> Iterator[str]:
    """The user takes nodes of the `trusted` types on trust."""
    words, pairs = set(map(folded, trusted)), [each.alignment.pair for each in trials]
    yield from dict.fromkeys(gap for each in trials for gap in each.gaps)
    kinds = sorted(pairs[0].machine.left_to_the_runtime)
    if left := some(k for k in kinds if words.isdisjoint(map(folded, (k, k.rpartition(".")[2])))):
        yield f"no reference knows {left}. --accept-unjudged takes the runtime's results on trust"
    yield from _unrun([pair.original.source for pair in pairs], "original", words)
    yield from _unrun([pair.converted.source for pair in pairs], "converted", words)
    answered = [each.ideal_yardstick.true for each in trials if each.has_answers]
    for name in answered[0] if answered else ():
        if not any(finite(each[name]).any() for each in answered):
            yield f"the original's output {name} has no finite value on these inputs"


def _unrun(graphs: Sequence[Graph], side: str, trusted: Collection[str]) -> Iterator[str]:
    """The bodies that ran on none of the inputs."""
    first, *others = (coverage.unrun_bodies(graph) for graph in graphs)
    for body in first:
        own = [each for bodies in others for each in bodies if each.address == body.address]
        is_open = len(own) == len(others) and not all(each.is_dead for each in (body, *own))
        if is_open and folded((node := body.passage.node).op_type) not in trusted:
            yield f"these inputs do not run the {body.attribute} of {node.name}, in the {side} model"


def unanswered(pair: Pair) -> Iterator[str]:
    graph = pair.original.graph
    if not all(name in pair.true for name in graph.outputs):
        node = next(n for n in graph.nodes if any(o and o not in pair.true for o in n.output))
        yield f"the original's {node.name} ({type_of(node)}) could not be evaluated on these inputs"


def hidden_by_choices(found: Alignment) -> Iterator[str]:
    """A class may stay the same on these inputs, though the scores that it is chosen by are others."""
    converted, choices, reals = found.pair.converted, set[int](), set[int]()
    for name in filter(found.matches, found.tensors):
        before = found.unmatched_before([name])[:-1]
        if any(converted.computes[at] for at in before):
            (reals if _has_fractions(found, name) else choices).update(before)
    for at in filter(converted.computes.__getitem__, sorted(choices - reals)):
        if any(_has_fractions(found, name) for name in converted.graph.nodes[at].output):
            node = converted.origin(at)
            yield (
                f"{node.name} ({node.op_type}) gives other values than the original has, and only "
                "whole numbers that follow from them agree. On other inputs those may differ"
            )
            return


def _has_fractions(found: Alignment, name: str) -> bool:
    if name not in found.tensors or not is_float(found.tensors[name].dtype):
        return False
    return bool(((values := numbers(found.value(name))) != np.rint(values)).any())


def doubt_of(change: Change, found: Alignment) -> str:
    """Why this need not be a change at all."""
    pair, graph = found.pair, found.pair.converted.graph
    for at in [at for at in change.nodes if graph.nodes[at].output[0] not in found.tensors][:1]:
        if pair.machine.is_opaque(graph, at):
            return f"{graph.nodes[at].name} ({type_of(graph.nodes[at])}) could not be evaluated"
    has_such_nodes = any(pair.original.on_codes(range(len(pair.original.graph.nodes))))
    if not has_such_nodes and (on_codes := some(pair.converted.on_codes(change.nodes))):
        return f"what {on_codes} does to codes could not be told from a change"
    own, theirs = (_decisions(each.source) for each in (pair.converted, pair.original))
    for name in sorted(own.keys() & theirs.keys()) if pair.converted.formats else ():
        if len(own[name]) != len(theirs[name]) or not all(map(is_same, own[name], theirs[name])):
            return f"the two models take other steps at {name}, which the loss may explain"
    return ""


def _decisions(graph: Graph) -> dict[str, list[Array]]:
    passages = graph.unrolling.passages
    return grouped((each.node.name, a) for each in passages for a in each.decisions.values())
