"""Sets a converted model against its original."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.model.comparing import gaps, partings
from conformance.model.comparing.budget import Budget
from conformance.model.comparing.describing import described
from conformance.model.comparing.pairing import Pairing
from conformance.model.comparing.shaking import ROUNDINGS
from conformance.model.comparing.trial import Trial
from conformance.model.graph.graph import Graph
from conformance.model.layers.running import Runner
from conformance.model.simulation.machine import Machine
from reports.format.comparison import ModelComparison, Parting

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

    def told(step: str) -> None:
        tell(f"against {original.name}: {step}")

    pairing = Pairing(original.graph, Machine(runners[0]), told)
    first, *later = (pairing.tried(runner) for runner in runners)
    # We chose those further sizes ourselves, and the original need not take them.
    trials = [first, *(t for t in later if t.has_answers or not t.runner.model.is_generated)]
    scaled = [] if any(each.changes for each in trials) else pairing.on_other_scales(first)
    changes = _partings([*trials, *scaled])
    found = ModelComparison(
        original.name,
        original.budget,
        "same",
        tuple(each.label for each in trials),
        *first.counts,
        parts_at=tuple(dict.fromkeys(name for each in changes for name in each.nodes)),
        partings=tuple(changes),
        is_scaled=bool(scaled),
        is_unrelated=bool(changes) and first.has_nothing_in_common,
        gaps=tuple(gaps.of(trials, trusted)),
        notes=tuple(_notes_on_changes(trials)) if changes else (),
    )
    answered = [each for each in trials if each.has_answers]
    if answered and first.alignment.pair.converted.formats and not found.is_unrelated:
        found = Budget(answered, original.budget, told).added_to(found)
    if changes:
        return replace(found, verdict="differs")
    return replace(found, verdict="not checked") if found.gaps and not found.is_wrong else found


def _notes_on_changes(trials: Sequence[Trial]) -> Iterator[str]:
    pair = trials[0].alignment.pair
    if pair.original.formats and not pair.converted.formats:
        yield "The original is the lossy one of the two. Are the files the wrong way round?"
    if any(len(each.changes) >= partings.MOST_CHANGES for each in trials):
        yield "The search stopped after these changes, and there may be more."


def _partings(trials: Sequence[Trial]) -> list[Parting]:
    """Each once. Beside a change that moves the outputs, one that does not is a way of computing."""
    found, told = list[Parting](), set[str]()
    for trial in trials:
        graph, earlier = trial.alignment.pair.converted.graph, set(told)
        for change in trial.changes:
            names = {graph.nodes[at].name for at in change.nodes}
            if earlier.isdisjoint(names) and not names <= told:
                found.append(described(trial.alignment, change, trial.label))
            told |= names
    least = ROUNDINGS * trials[0].alignment.pair.u
    return [e for e in found if e.effect is None or e.effect > least or not e.error] or found
