"""Sets a converted model against its original."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace as replaced

from conformance.model.comparing import agreement, partings
from conformance.model.comparing.conversion import Conversion
from conformance.model.comparing.describing import described
from conformance.model.comparing.pairing import Pairing, Trial
from conformance.model.comparing.ranking import Ranking
from conformance.model.graph.graph import Graph
from conformance.model.layers.running import Runner
from conformance.model.simulation.machine import Machine
from reference.numerics import Array
from reports.format.comparison import ModelComparison, OutputLoss, Parting, Verdict
from reports.format.grouping import grouped

DEFAULT_BUDGET = 0.1
_HALF_THE_DIGITS = 2.0**-12  # Of float32.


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
    pairing = Pairing(
        original.graph,
        Machine(runners[0]),
        trusted,
        lambda step: tell(f"against {original.name}: {step}"),
    )
    trials = [pairing.tried(runner) for runner in runners]
    others = [] if any(each.changes for each in trials) else pairing.on_other_scales(trials[0])
    first, found = trials[0].alignment, _partings([*trials, *others])
    tensors = [
        name
        for name in first.tensors
        if first.pair.converted.is_varying(name) and name in first.pair.converted.source.writers
    ]
    result = ModelComparison(
        original.name,
        original.budget,
        "same",
        tuple(each.label for each in (*trials, *others)),
        len(tensors),
        sum(bool(first.matches(name)) and name not in first.forced for name in tensors),
        tuple(dict.fromkeys(name for each in found for name in each.nodes)),
        tuple(found),
        is_unrelated=bool(found) and trials[0].has_nothing_in_common,
        gaps=tuple(pairing.gaps(trials)),
        notes=("It stopped looking after these changes.",)
        * any(len(t.changes) >= partings.MOST_CHANGES for t in trials),
    )
    if first.pair.converted.formats and not result.is_unrelated:
        result = _Losses(
            [each for each in trials if each.has_answers], original.budget, pairing.tell
        ).added_to(result)
    verdict: Verdict = "not checked" if result.gaps and not result.is_wrong else result.verdict
    return replaced(result, verdict="differs" if found else verdict)


def _partings(trials: Sequence[Trial]) -> list[Parting]:
    """Each once. Beside a change that moves the outputs, one that does not may be a mask's constant."""
    found = dict[tuple[str, ...], Parting]()
    for trial in trials:
        known = {name for nodes in found for name in nodes}
        graph = trial.alignment.pair.converted.graph
        for change in trial.changes:
            if known.isdisjoint(graph.nodes[at].name for at in change.nodes):
                each = described(trial.alignment, change, trial.label)
                found.setdefault(each.nodes, each)
                known.update(each.nodes)
    least = agreement.ROUNDINGS * trials[0].alignment.pair.u
    return [each for each in found.values() if each.effect is None or each.effect > least] or [
        *found.values()
    ]


@dataclass(frozen=True, eq=False)
class _Losses:
    trials: Sequence[Trial]
    budget: float
    tell: Callable[[str], None]

    def added_to(self, found: ModelComparison) -> ModelComparison:
        if not self.trials:
            return found
        pair, outputs = self.trials[0].alignment.pair, self._outputs({})
        formats = [each for each in pair.converted.formats if each not in pair.original.formats]
        if not formats and all(each.error <= _HALF_THE_DIGITS for each in outputs):
            return found
        is_over = any(max(each.error, each.deployed or 0) > self.budget for each in outputs)
        shown = tuple(each for each in formats or pair.converted.formats if "int32" not in each)
        found = replaced(
            found,
            verdict="over budget" if is_over else "within budget",
            formats=shown,
            outputs=outputs,
        )
        if why := self._why_not_ranked():
            return replaced(found, notes=(*found.notes, f"The nodes are not ranked, since {why}."))
        ranking, costs = self._ranking, tuple(self._ranking.costs())
        found = replaced(
            found,
            ranking=tuple(each.node for each in costs),
            costs=costs,
            curve=tuple(ranking.curve()),
        )
        kept, error = ranking.search.shortest() if is_over else (frozenset[str](), 0)
        if not kept:
            return found
        nodes = (
            node.name for each in self.trials for node in each.alignment.pair.original.source.nodes
        )
        return replaced(
            found,
            keep_float=tuple(filter(kept.__contains__, dict.fromkeys(nodes))),
            kept=ranking.trade_off(kept, error),
            outputs=self._outputs(
                {each: ranking.outputs_with(kept, each.alignment) for each in self.trials}
            ),
        )

    def _why_not_ranked(self) -> str:
        if not all(each.is_aligned for each in self.trials):
            return "the two models do not meet again at their outputs"
        if not any(each.owners for each in self._ranking.conversions):
            return "the original has the same formats. Compare with the float model"
        return ""

    @cached_property
    def _ranking(self) -> Ranking:
        groups = grouped((each.alignment.pair.restored, each.alignment) for each in self.trials)
        ideal = {each.alignment: each.ideal_yardstick for each in self.trials}
        return Ranking([*map(Conversion, groups.values())], ideal, self.budget, self.tell)

    def _outputs(self, with_kept: Mapping[Trial, Mapping[str, Array]]) -> tuple[OutputLoss, ...]:
        self.tell("the outputs' error")
        rows = grouped(pair for trial in self.trials for pair in _rows(trial, with_kept.get(trial)))
        return tuple(map(_worst_of, rows.values()))


def _rows(trial: Trial, with_kept: Mapping[str, Array] | None) -> Iterator[tuple[str, OutputLoss]]:
    yardstick = trial.yardstick
    deployed, kept = (
        yardstick.errors(each) if each else {} for each in (trial.deployed, with_kept)
    )
    for name, error in yardstick.errors(trial.stored).items():
        counts = (
            yardstick.changes(name, trial.stored.get(name)) if name in yardstick.true else (0, 0)
        )
        changed = yardstick.changes(name, with_kept.get(name))[1] if with_kept and counts[0] else 0
        yield (
            name,
            OutputLoss(
                name, error, trial.label, deployed.get(name), kept.get(name), *counts, changed
            ),
        )


def _worst_of(rows: Sequence[OutputLoss]) -> OutputLoss:
    """The choices are counted over all the inputs."""
    return replaced(
        max(rows, key=lambda each: each.error),
        deployed=max((each.deployed for each in rows if each.deployed is not None), default=None),
        kept=max((each.kept for each in rows if each.kept is not None), default=None),
        choices=sum(each.choices for each in rows),
        changed=sum(each.changed for each in rows),
        changed_kept=sum(each.changed_kept for each in rows),
    )
