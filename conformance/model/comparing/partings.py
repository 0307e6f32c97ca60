"""Finds where a converted model parts from its original, and goes on past that.

No tensor after a change agrees with the original's. So an unmatched tensor is given the value of one that
it may stand for. If later tensors then agree again, it does, and the change lies before it.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.in_reals import InReals
from conformance.model.comparing.pair import Pair
from conformance.model.comparing.separating import first_change
from reference.numerics import Array

MOST_CHANGES = 32
# Nodes in a row. Once one change is found, the next is sought before the end is reached.
_PATIENCE = 48
_MOST_TRIED, _LOOK_AHEAD = 48, 16


@dataclass(frozen=True)
class Change:
    """The converted model's `nodes` give `value` for its `tensor`, which stands for the original's
    `counterpart`. Unless it `is_placed`, nothing after it could show that the change lies there.
    """

    tensor: str
    counterpart: str
    value: Array | None
    nodes: Sequence[int]
    is_placed: bool


def aligned(pair: Pair, tell: Callable[[str], None]) -> tuple[Alignment, list[Change]]:
    found, changes, patience = Alignment(pair), list[Change](), float("inf")
    while len(changes) < MOST_CHANGES:
        tell(
            f"matching tensors, from node {found.position:,} of {len(pair.converted.graph.nodes):,}"
        )
        found.advance(patience)
        is_at_the_end = found.position == len(pair.converted.graph.nodes)
        lost = [name for name in pair.ends if not found.matches(name)]
        open_ends = lost if is_at_the_end else pair.converted.graph.nodes[found.position - 1].output
        if not (nodes := found.unmatched_before(open_ends)):
            break
        if released := next(_releases(found, nodes), None):
            found = released
        elif guess := next(_guesses(found, nodes), None):
            name, other = first_change(found, *guess)
            changes.append(_change(found, name, other, is_placed=True))
            found, patience = found.forcing(name, other), _PATIENCE
        elif is_at_the_end:
            return found, changes + _at_the_outputs(found, lost)
        else:
            patience *= 2
    return found, changes


def _releases(found: Alignment, nodes: Sequence[int]) -> Iterator[Alignment]:
    """Within a quantized weight's error, a tensor may have been taken for its neighbour."""
    graph = found.pair.converted.graph
    taken = (name for at in nodes for name in graph.reads[at] if found.matches(name))
    for name in dict.fromkeys(_before_its_moves(found.pair.converted, each) for each in taken):
        is_loose = name in found.tensors and found.tensors[name].is_loose
        if is_loose and _meets_again(found, trial := found.releasing(name), name, nodes):
            yield trial


def _before_its_moves(model: InReals, name: str) -> str:
    while (
        (at := model.graph.writers.get(name)) is not None
        and model.varies[at]
        and not model.computes[at]
    ):
        name = model.graph.reads[at][0]
    return name


def _guesses(found: Alignment, nodes: Sequence[int]) -> Iterator[tuple[str, str]]:
    """Unmatched tensors, each with the original's that it stands for."""
    pair = found.pair
    names = (
        n
        for at in nodes
        if not pair.converted.rounding(at)
        for n in pair.converted.graph.nodes[at].output
    )
    own = (n for n in names if n in found.tensors and n not in pair.ends and not found.matches(n))
    for name in itertools.islice(own, _MOST_TRIED):
        for other in _counterparts(found, name):
            if _meets_again(found, found.forcing(name, other), name, nodes):
                yield name, other


def _counterparts(found: Alignment, name: str) -> list[str]:
    """Its namesake, the nearest in value, the first that follow the same tensors, and those themselves."""
    pair, graph, shape = found.pair, found.pair.original.graph, found.tensors[name].shape
    nodes = found.unmatched_before([name])
    taken = (found.matches(n) for at in nodes for n in pair.converted.graph.reads[at])
    shared = [*dict.fromkeys(itertools.chain(*taken))]
    matched, reached, later = found.met(), set(shared), []
    for at in range(min((graph.writers.get(n, 0) for n in shared), default=0), len(graph.nodes)):
        if pair.original.varies[at] and not reached.isdisjoint(graph.reads[at]):
            own = [n for n in graph.nodes[at].output if n in pair.true and n not in matched]
            reached.update(own)
            later += own
            if len(later) > 2 * len(nodes) + _LOOK_AHEAD:
                break
    distances = pair.true.distances(found.value(name))
    alike, kind = (
        [n for n in later if n in distances],
        pair.converted.graph.nodes[nodes[-1]].op_type,
    )
    of_its_kind = [n for n in later if graph.nodes[graph.writers[n]].op_type == kind]
    nearest = sorted((n for n in (*alike, *shared) if n in distances), key=distances.__getitem__)
    namesake = [name] * (
        name in pair.true.shapes and name not in matched and pair.original.is_varying(name)
    )
    own = [n for n in shared if pair.true.shapes[n] == shape]
    return [*dict.fromkeys((*namesake, *nearest[:2], *of_its_kind[:2], *alike[:3], *own[-2:]))]


def _meets_again(found: Alignment, trial: Alignment, name: str, nodes: Sequence[int]) -> bool:
    """Whether one of these nodes now computes what the original does later on. One that only hands the
    tensor on would agree whatever that is, and one that undoes a step would agree with an earlier tensor.
    """
    pair, graph = found.pair, found.pair.converted.graph
    ahead = Alignment(pair, trial.forced, trial.released, found.tensors | trial.tensors)
    after, count, writers = {name}, 0, pair.original.graph.writers
    start = writers.get(trial.forced.get(name, ""), -1)
    for at in range(trial.position, found.position):
        if after.isdisjoint(graph.reads[at]):
            continue
        after.update(outputs := graph.nodes[at].output)
        for each in outputs:
            ahead.tensors.pop(each, None)
        ahead.evaluate(at)
        given = {n for each in graph.reads[at] for n in ahead.matches(each)}
        for each in (each for each in outputs if at in nodes and ahead.matches(each)):
            is_new = (
                given.isdisjoint(own := ahead.matches(each)) and writers.get(own[-1], -1) > start
            )
            if each in pair.ends or (pair.converted.computes[at] and is_new):
                return True
        if (count := count + pair.converted.computes[at]) > _LOOK_AHEAD:
            break
    return False


def _at_the_outputs(found: Alignment, lost: Sequence[str]) -> list[Change]:
    """Outputs that come of the same unmatched nodes are one finding."""
    changes, told = [], set[int]()
    for name in lost:
        change = _change(found, name, found.pair.ends[name], is_placed=False)
        if told.isdisjoint(change.nodes):
            changes.append(change)
        told.update(change.nodes)
    return changes


def _change(found: Alignment, name: str, other: str, is_placed: bool) -> Change:
    """A node that a matched tensor comes of is shown to be right."""
    matched = [n for n, each in found.tensors.items() if each.matches and n not in found.forced]
    nodes, right = found.unmatched_before([name]), set(found.unmatched_before(matched))
    value = found.value(name) if name in found.tensors else None
    return Change(name, other, value, [at for at in nodes if at not in right] or nodes, is_placed)
