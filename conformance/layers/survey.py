"""One pass through a model: each layer is run and judged, beside the exact model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.core.dtypes import is_float
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.graphs import plain
from conformance.layers.distance import distance
from conformance.layers.grouping import Fed, Layer
from conformance.layers.running import NOT_LOADED, Ran, Runner
from conformance.layers.spill import Spill
from conformance.layers.verdicts import Judged, judged
from reference.bounds import Array

# What a survey keeps of a tensor: the runtime's value, the true one on its inputs, the exact model's.
ACTUAL, TRUE, EXACT = "actual", "true", "exact"
_TELL_EVERY = 16


@dataclass(frozen=True)
class Seen:
    """`gathered` is the layer's distance from the exact model. `failure` is the runtime's."""

    layer: Layer
    judged: Judged
    gathered: float | None = None
    failure: Outcome | None = None


@dataclass(frozen=True)
class Survey:
    """`watched` are the tensors that stand for the model's result. The runtime's own values are the
    `stand_ins` for those that the exact model cannot give, which are `opaque` if they depend on the inputs.
    """

    fed: Fed
    kept: Spill
    seen: list[Seen] = field(default_factory=list)
    watched: dict[str, None] = field(default_factory=dict)
    stand_ins: set[str] = field(default_factory=set)
    opaque: set[str] = field(default_factory=set)

    @property
    def deviating(self) -> list[Seen]:
        return [each for each in self.seen if each.judged.symptom]

    def inputs_of(self, layer: Layer) -> dict[str, Array]:
        return {name: self.kept[ACTUAL, name] for name in layer.inputs}

    def walk(
        self, reading: plain.Reading = plain.as_it_is
    ) -> Iterator[tuple[int, dict[str, Array]]]:
        """Through the exact model again."""
        graph = self.fed.graph
        for at, outputs in plain.walk(graph, self.fed.inputs, reading):
            own = self.stand_ins.intersection(graph.nodes[at].output)
            outputs |= {name: self.kept[ACTUAL, name] for name in own}
            yield at, outputs

    def keep(self, kind: str, name: str, array: Array) -> None:
        if (kind, name) not in self.kept:
            self.kept[kind, name] = array


def surveyed(
    runner: Runner, layers: Sequence[Layer], kept: Spill, tell: Callable[[str], None]
) -> Survey:
    fed = runner.fed
    survey, ends = Survey(fed, kept), _ends(fed, layers)
    exact_nodes = plain.walk(fed.graph, fed.inputs)
    for count, ran in enumerate(runner.layers(layers)):
        if not count % _TELL_EVERY:
            tell(f"layer {count + 1:,} of {len(layers):,}")
        found = _seen(fed, ran)
        exact = next(outputs for at, outputs in exact_nodes if at == ran.layer.last)
        known = {n: a for n, a in ran.outputs.items() if _follows(fed, ran, found, a, exact.get(n))}
        own = {name: array for name, array in ran.outputs.items() if name not in known}
        exact |= own
        survey.stand_ins.update(own)
        if own and fed.varies[ran.layer.last]:
            survey.opaque.update(own)
            survey.watched.update(
                (n, None)
                for n, a in ran.inputs.items()
                if is_float(a.dtype) and n in fed.graph.writers
            )
            for name in survey.watched.keys() & ran.inputs.keys():
                survey.keep(ACTUAL, name, ran.inputs[name])
        _keep(survey, ran, found.judged, exact, ends)
        gathered = max(
            (distance(array, exact[name]) for name, array in known.items()), default=None
        )
        survey.seen.append(replace(found, judged=replace(found.judged, true=()), gathered=gathered))
        if ran.outcome.fault in OVERRUNS:
            break
    for name in [name for name in survey.watched if name in survey.opaque and name not in ends]:
        del survey.watched[name]
    return survey


def _seen(fed: Fed, ran: Ran) -> Seen:
    """Where the runtime fails, the true outputs stand in, so that later layers are still judged."""
    outcome, found = ran.outcome, judged(fed, ran.layer, ran.inputs, ran.outcome.outputs)
    if not outcome.fault:
        return Seen(ran.layer, found)
    ran.outputs.update(zip(ran.layer.outputs, found.true, strict=False))
    why = f"the runtime does not {'load' if outcome.fault == NOT_LOADED else 'run'} it by itself"
    return Seen(
        ran.layer, replace(found, why=found.why or f"{why}: {outcome.message}"), None, outcome
    )


def _follows(fed: Fed, ran: Ran, seen: Seen, actual: Array, exact: Array | None) -> bool:
    """Whether the exact model can go on from its own value. Where rounding decides a choice, it must
    take the runtime's way, or the two would part for good.
    """
    if exact is None or exact.shape != actual.shape:
        return False
    is_choice = not is_float(actual.dtype) and any(fed.computes[at] for at in ran.layer.nodes)
    return not is_choice or bool(seen.judged.symptom) or np.array_equal(exact, actual)


def _keep(survey: Survey, ran: Ran, found: Judged, exact: dict[str, Array], ends: set[str]) -> None:
    deviates = bool(found.symptom or ran.outcome.fault)
    for name, array in ran.inputs.items() if deviates else ():
        survey.keep(ACTUAL, name, array)
    for name, array in ran.outputs.items():
        if deviates or name in survey.stand_ins or name in ends:
            survey.keep(ACTUAL, name, array)
        if name in ends:
            survey.watched[name] = None
            survey.keep(EXACT, name, exact[name])
    for name, array in zip(ran.layer.outputs, found.true if deviates else (), strict=False):
        survey.keep(TRUE, name, array)


def _ends(fed: Fed, layers: Sequence[Layer]) -> set[str]:
    """The outputs, and the reals from which those that are whole numbers are chosen."""
    found = set(fed.graph.outputs)
    for layer in reversed(layers):
        if any(name in found and not fed.is_real(name) for name in layer.outputs):
            found |= set(layer.inputs)
    return found
