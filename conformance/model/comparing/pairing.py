"""Evaluates and aligns the two models on each set of inputs, and tells what that leaves unchecked."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.errors import folded
from conformance.core.values import is_narrow, is_same
from conformance.frontends.onnx.protos import type_of
from conformance.model.comparing import interfaces, partings
from conformance.model.comparing.alignment import Alignment, Pair
from conformance.model.comparing.in_reals import InReals
from conformance.model.comparing.losses import Yardstick
from conformance.model.comparing.lowering import in_reals
from conformance.model.comparing.original import OriginalValues
from conformance.model.comparing.partings import Change
from conformance.model.comparing.weights import Restored
from conformance.model.graph.graph import Graph
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.inputs import taking
from conformance.model.layers import coverage, tracing
from conformance.model.layers.distance import numbers
from conformance.model.layers.draws import random_nodes
from conformance.model.layers.running import Runner
from conformance.model.simulation.machine import Machine
from reference.numerics import FORMATS, Array
from reports.format.grouping import grouped
from reports.text.wording import some

_SCALES = (16, 1 / 64)  # A changed limit shows only on large values, and an epsilon on small ones.
_FINEST = 2.0**-46  # We evaluate in float64 ourselves.
_FEWEST_SCALED = 8  # A smaller input may hold settings, such as sizes.


@dataclass(frozen=True, eq=False)
class Trial:
    """The two models on one set of inputs. The `gaps` are what could not be told there."""

    runner: Runner
    label: str
    alignment: Alignment
    changes: Sequence[Change]
    gaps: Sequence[str]

    @property
    def has_answers(self) -> bool:
        pair = self.alignment.pair
        return all(name in pair.true for name in pair.ends.values())

    @property
    def is_aligned(self) -> bool:
        return all(map(self.alignment.matches, self.alignment.pair.ends))

    @property
    def has_nothing_in_common(self) -> bool:
        """No result, and no weight. A model of a few nodes may have been changed in all of them."""
        found, pair = self.alignment, self.alignment.pair
        graph, later = pair.restored.graph, set(found.forced)
        for at, node in enumerate(graph.nodes):
            if not later.isdisjoint(graph.reads[at]):
                later.update(node.output)
            elif pair.converted.computes[at] and any(
                n not in later and found.matches(n) for n in node.output
            ):
                return False
        own, theirs = (_large_weights(each) for each in (graph, pair.original.graph))
        is_small = max(sum(pair.converted.computes), sum(pair.original.computes)) < 2
        return (
            not is_small and own.isdisjoint(theirs) and (bool(own and theirs) or not found.forced)
        )

    @cached_property
    def ideal_yardstick(self) -> Yardstick:
        true = self.alignment.pair.true
        return Yardstick(true, {name: true[end] for name, end in true.model.ends.items()})

    @cached_property
    def yardstick(self) -> Yardstick:
        """An original may have roundings of its own."""
        true = self.alignment.pair.true
        return (
            Yardstick(true, self._as_stored(true.model, true.inputs))
            if true.model.roundings
            else self.ideal_yardstick
        )

    @cached_property
    def stored(self) -> dict[str, Array]:
        """The converted model's outputs, evaluated exactly."""
        return self._as_stored(self.alignment.pair.converted, self.alignment.pair.inputs)

    @cached_property
    def deployed(self) -> dict[str, Array]:
        """A model that draws would not draw the same numbers."""
        graph = self.runner.model.graph
        outputs = () if random_nodes(graph.nodes) else self.runner.deployed().outputs
        return dict(zip(graph.outputs, outputs, strict=False))

    def _as_stored(self, model: InReals, inputs: Mapping[str, Array]) -> dict[str, Array]:
        found = self.alignment.pair.machine.results(model.as_stored, inputs)
        return {name: found[end] for name, end in model.ends.items() if end in found}


@dataclass(frozen=True)
class Pairing:
    original: Graph
    machine: Machine
    trusted: Collection[str]
    tell: Callable[[str], None]
    _restored: dict[Hashable, Restored] = field(default_factory=dict)

    def tried(self, runner: Runner, label: str = "") -> Trial:
        model = runner.model
        inputs = interfaces.cast_for(self.original, model.inputs)
        original = replace(model, graph=taking(self.original, inputs), inputs=inputs)
        models = [
            tracing.unrolled(replace(runner, model=each), None).model for each in (original, model)
        ]
        if (key := tuple(map(_steps_of, models))) not in self._restored:
            self.tell("reading the two models")
            self._restored[key] = Restored(*map(in_reals, models))
        restored = self._restored[key]
        self.tell("evaluating the original")
        true = OriginalValues.of(restored.original, _wide(inputs), self.machine)
        u = (
            _FINEST
            if model.main_dtype == original.main_dtype == "float64"
            else FORMATS["float32"].u
        )
        pair = Pair(true, restored, _wide(model.inputs), self.machine, u)
        if gaps := [*_unanswered(pair)]:
            return Trial(runner, label or model.label, Alignment.of(pair), [], gaps)
        alignment, changes = partings.aligned(pair, self.tell)
        doubts = [_doubt(alignment, each, models) for each in changes]
        sure = [each for each, why in zip(changes, doubts, strict=True) if not why]
        return Trial(runner, label or model.label, alignment, sure, [*filter(None, doubts)])

    def on_other_scales(self, first: Trial) -> list[Trial]:
        """Those on which the original still gives finite results. Masks and other whole numbers stay."""
        model, found = first.runner.model, []
        reals = {n: a for n, a in model.inputs.items() if _may_be_scaled(a)}
        for scale in _SCALES if reals else ():
            scaled = {name: rounded(widened(a) * scale, a.dtype.name) for name, a in reals.items()}
            runner = replace(first.runner, model=replace(model, inputs={**model.inputs, **scaled}))
            trial = self.tried(runner, f"{first.label} ×{scale:g}")
            if trial.has_answers and all(
                _is_finite(a).all() for a in trial.ideal_yardstick.true.values()
            ):
                found.append(trial)
        return found

    def gaps(self, trials: Sequence[Trial]) -> Iterator[str]:
        yield from dict.fromkeys(gap for each in trials for gap in each.gaps)
        trusted = set(map(folded, self.trusted))
        kinds = (
            k
            for k in sorted(self.machine.left_to_the_runtime)
            if trusted.isdisjoint(map(folded, (k, k.rpartition(".")[2])))
        )
        if opaque := some(kinds):
            yield f"no reference knows {opaque}, so the runtime's results stood in. --accept-unjudged takes them on trust"
        for side in ("original", "converted"):
            graphs = (getattr(each.alignment.pair, side).source for each in trials)
            unrun = [
                {b.address: b for b in coverage.unrun_bodies(graph) if not b.is_dead}
                for graph in graphs
            ]
            for body in (
                b for address, b in unrun[0].items() if all(address in each for each in unrun)
            ):
                if folded(body.passage.node.op_type) not in trusted:
                    yield f"these inputs do not run the {body.attribute} of {body.passage.node.name}, in the {side} model"
        answered = [each.ideal_yardstick.true for each in trials if each.has_answers]
        for name in answered[0] if answered else ():
            if not any(_is_finite(each[name]).any() for each in answered):
                yield f"the original's output {name} has no finite value on these inputs"


def _unanswered(pair: Pair) -> Iterator[str]:
    graph = pair.original.graph
    if not all(name in pair.true for name in graph.outputs):
        node = next(
            n for n in graph.nodes if any(name and name not in pair.true for name in n.output)
        )
        yield f"the original's {node.name} ({type_of(node)}) could not be evaluated on these inputs"


def _doubt(found: Alignment, change: Change, models: Sequence[ModelWithInputs]) -> str:
    """Why this need not be a change at all."""
    converted, machine = found.pair.converted, found.pair.machine
    lost = (at for at in change.nodes if converted.graph.nodes[at].output[0] not in found.tensors)
    if (at := next(lost, None)) is not None and machine.is_opaque(converted.graph, at):
        return f"{converted.graph.nodes[at].name} ({type_of(converted.graph.nodes[at])}) could not be evaluated"
    if on_codes := some(converted.on_codes(change.nodes)):
        if not any(found.pair.original.on_codes(range(len(found.pair.original.graph.nodes)))):
            return f"what {on_codes} does to codes could not be told from a change"
    decisions = [
        grouped(
            (each.node.name, [*each.decisions.values()]) for each in model.graph.unrolling.passages
        )
        for model in models
    ]
    for name in decisions[0].keys() & decisions[1].keys() if converted.formats else ():
        own, other = ([a for run in each[name] for a in run] for each in decisions)
        if len(own) != len(other) or not all(map(is_same, own, other)):
            return f"the two models take other steps at {name}, which their loss may explain"
    return ""


def _steps_of(model: ModelWithInputs) -> Hashable:
    """The same for two sets of inputs that lead through the same nodes."""
    return tuple(model.inputs), tuple(place.address for place in model.graph.unrolling.places)


def _wide(inputs: Mapping[str, Array]) -> dict[str, Array]:
    return {name: a if is_narrow(a.dtype) else widened(a) for name, a in inputs.items()}


def _may_be_scaled(array: Array) -> bool:
    return (
        is_float(array.dtype)
        and array.size >= _FEWEST_SCALED
        and bool((widened(array) % 1 > 0).any())
    )


def _is_finite(value: Array) -> Array:
    array = numbers(value)
    return np.isfinite(array) if is_float(array.dtype) else np.ones(array.shape, bool)


def _large_weights(graph: Graph) -> set[float]:
    """Each by its sum of squares, which is blind to a transposition."""
    large = (graph.weight(name) for name, each in graph.weights.items() if np.prod(each.dims) >= 16)
    return {
        float(np.float32(np.square(widened(each)).sum()))
        for each in large
        if is_float(each.dtype) and np.ptp(each)
    }
