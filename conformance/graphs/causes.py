"""From a graph that diverges to its causes: each is cut out in turn, so that none hides another."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from conformance.backends.records import Backend
from conformance.core.graph_case import GraphCase
from conformance.core.outcome import FATAL, Outcome
from conformance.graphs import shrinking
from conformance.graphs.cutting import only, without
from conformance.graphs.trials import EVERY_REWRITE, Expectation, Language, Trial
from conformance.ledger.entries import Entry
from conformance.ledger.graphs import GraphLedger, Sighting
from conformance.ledger.matching import Ledger
from conformance.ledger.patterns import matches
from conformance.workers.pool import Pool
from reports.format.blame import Blame
from reports.format.graphs import node_types
from reports.format.results import Gap

_MOST_CAUSES = 4
# Counts and not seconds, so that a seed gives the same findings on any machine.
_MOST_TRIES, _MOST_DEAR_TRIES = 300, 60
_DEAR = 0.1  # Seconds to build.
_MOST_DEATHS = 5  # Of a module's worker, for one new cause in one job.


@dataclass(frozen=True)
class Cause:
    """`trial` shows it with few nodes. It is new unless it has an `entry` or a `gap`."""

    trial: Trial
    entry: Entry | None = None
    gap: Gap | None = None
    blame: Blame | None = None
    is_of_any_graph: bool = False

    @property
    def is_new(self) -> bool:
        return not (self.entry or self.gap)

    @property
    def node_types(self) -> tuple[str, ...]:
        return node_types(self.trial.case.nodes)

    @property
    def rewrite(self) -> str:
        return self.blame.peers[0] if self.blame and self.blame.grounds == "rewrite" else ""


@dataclass(frozen=True, eq=False)
class Examiner:
    """Tries graphs on one backend. A crash or a hang is dear to meet, so it remembers the `fatal` ones."""

    language: Language
    backend: Backend
    pool: Pool
    ledger: Ledger
    fatal: list[Cause] = field(default_factory=list)
    _deaths: Counter[tuple[str, ...]] = field(default_factory=Counter)
    _plain: dict[str, Trial | None] = field(default_factory=dict)

    def tried(self, expectation: Expectation) -> Trial:
        return self.language.tried(expectation, self.backend, self.pool)

    def foreseen(self, expectation: Expectation) -> Cause | None:
        """The entry that says this graph kills the backend, so that it need not be run."""
        unrun = Trial.failed(expectation, self.backend, Outcome(fault="declined"), "run")
        for entry, _, _ in self._scoped(unrun).fatal.sightings(expectation.wiring):
            return Cause(unrun, entry)
        return None

    def is_spared(self, expectation: Expectation) -> bool:
        """Whether it holds a new cause that has killed a module often. The run has failed by then."""
        often = {kinds for kinds, count in self._deaths.items() if count >= _MOST_DEATHS}
        return any(
            cause.is_of_any_graph or _holds(expectation, cause)
            for cause in self.fatal
            if cause.node_types in often
        )

    def causes(self, trial: Trial) -> Iterator[Cause]:
        for _ in range(_MOST_CAUSES):
            known = self._unsupported(trial) or self._suspected(trial)
            cause = known or self._of_any_graph(trial) or self._traced(trial)
            if trial.symptom in FATAL and not known:
                self.fatal.append(cause)
            if trial.symptom in FATAL and self.backend.runtime.module and cause.is_new:
                self._deaths[cause.node_types] += 1
            if trial.symptom in FATAL and not cause.is_new:  # Or a slow graph would fail the run.
                self.pool.restore_limits(self.backend)
            yield cause
            if cause.gap or cause.is_of_any_graph:
                return
            rest = without(trial.expectation, {node.name for node in cause.trial.case.nodes})
            if not ((again := self._tried_case(rest)) and again.symptom):
                return
            trial = again

    def explained(self, trial: Trial) -> Cause | None:
        """What the ledger knows of this very graph, which should have no node to spare."""
        if found := self._unsupported(trial):
            return found
        for entry, pattern, _ in self._explaining(trial):
            if self._is_cured_without(trial, pattern.rewrite):
                return Cause(trial, entry)
        as_op = self.language.known_as_an_op(trial, self.ledger)
        if as_op and not (as_op.gap and self._runs_unoptimised(trial)):
            return Cause(trial, as_op.parts[0][1] if as_op.parts else None, as_op.gap)
        return None

    def with_fewest_nodes(self, trial: Trial, still_holds: Callable[[Trial], bool]) -> Trial:
        kinds = self.language.PLAIN_NODES
        return self._shrunk(
            trial, lambda each: shrinking.with_fewer_nodes(each, kinds), still_holds
        )

    def plainest(self, cause: Cause) -> Cause:
        """With fewer and rounder numbers, and still unknown to the ledger."""

        def is_same(trial: Trial) -> bool:
            is_new = self._is_alike(cause.trial, trial) and not self.explained(trial)
            return is_new and self._is_cured_without(trial, cause.rewrite)

        if (trial := cause.trial).symptom not in FATAL:
            trial = self._shrunk(trial, shrinking.plainer, is_same)
        named = self._alike(trial, shrinking.with_plain_names(trial.case))
        return replace(cause, trial=named or trial)

    def _unsupported(self, trial: Trial) -> Cause | None:
        if not (message := trial.outcome.message):
            return None
        gap = self._scoped(trial).gap(trial.expectation.wiring, trial.stage, message)
        if not gap or self._runs_unoptimised(trial):
            return None
        return Cause(trial, gap=Gap(trial.stage, message, gap.id))

    def _runs_unoptimised(self, trial: Trial) -> bool:
        """An optimiser that writes a node for which its runtime has no kernel has a bug."""
        if not self.backend.runtime.rewrites or self.backend.takes_models:
            return False
        again = self.language.tried(trial.expectation, self.backend, self.pool, [EVERY_REWRITE])
        return not again.outcome.fault

    def _suspected(self, trial: Trial) -> Cause | None:
        """A known pattern that shows the fault by itself spares the shrinking."""
        whole = trial.expectation
        for cause in (each for each in self.fatal if each.trial.symptom == trial.symptom):
            if not cause.is_of_any_graph and _holds(whole, cause):
                return cause
        for names in dict.fromkeys(
            frozenset(node.name for node in match.nodes) for *_, match in self._explaining(trial)
        ):
            if (part := self._alike(trial, only(whole, names))) and (found := self.explained(part)):
                return found
        return None

    def _of_any_graph(self, trial: Trial) -> Cause | None:
        """A module that fails on the plainest graphs too has one fault, not one for each node."""
        if not self.backend.runtime.module:
            return None
        shown = []
        for case in (shrinking.of_one_node(trial.case, k) for k in self.language.PLAIN_NODES):
            if case.digest not in self._plain:
                self._plain[case.digest] = self._tried_case(case)
            if not ((plain := self._plain[case.digest]) and self._is_alike(trial, plain)):
                return None
            shown.append(plain)
        return replace(self._cause(shown[0]), is_of_any_graph=True)

    def _traced(self, trial: Trial) -> Cause:
        return self._cause(
            self.with_fewest_nodes(trial, lambda other: self._is_alike(trial, other))
        )

    def _cause(self, least: Trial) -> Cause:
        return self.explained(least) or Cause(least, blame=self.language.blamed(least, self.pool))

    def _shrunk(
        self,
        trial: Trial,
        candidates: Callable[[Expectation], Iterator[GraphCase]],
        still_holds: Callable[[Trial], bool],
    ) -> Trial:
        seen = {trial.case.digest}
        most = _MOST_DEAR_TRIES if self.backend.cost >= _DEAR else _MOST_TRIES
        left = candidates(trial.expectation)
        while len(seen) <= most and (case := next(left, None)):
            if case.digest not in seen:
                seen.add(case.digest)
                if (found := self._tried_case(case)) and still_holds(found):
                    trial, left = found, candidates(found.expectation)
        return trial

    def _is_alike(self, trial: Trial, other: Trial) -> bool:
        return other.kind_of_symptom == trial.kind_of_symptom and not self._unsupported(other)

    def _alike(self, trial: Trial, case: GraphCase) -> Trial | None:
        """The other graph's trial, if it shows such a symptom too."""
        found = trial if case.digest == trial.case.digest else self._tried_case(case)
        return found if found and self._is_alike(trial, found) else None

    def _tried_case(self, case: GraphCase) -> Trial | None:
        if not (case.nodes and case.outputs):
            return None
        try:
            expectation = self.language.expected(case, self.backend.runtime.setup.precision)
        except ValueError:
            return None
        return self.tried(expectation)

    def _is_cured_without(self, trial: Trial, rewrite: str) -> bool:
        """A user's module may hold one of our optimisers, but we cannot reach its switches."""
        if not (rewrite and self.backend.runtime.names_rewrites):
            return True
        again = self.language.tried(trial.expectation, self.backend, self.pool, [rewrite])
        return len({(each.kind_of_symptom, each.outcome.message) for each in (again, trial)}) > 1

    def _explaining(self, trial: Trial) -> Iterator[Sighting]:
        wiring, message = trial.expectation.wiring, trial.outcome.message
        return self._scoped(trial).explaining(wiring, trial.symptom, message)

    def _scoped(self, trial: Trial) -> GraphLedger:
        return self.ledger.for_graphs(trial.case.dtype, trial.target)


def _holds(whole: Expectation, cause: Cause) -> bool:
    """Whether it has such nodes, wired alike, with any attributes."""
    return any(matches([replace(node, attrs={}) for node in cause.trial.case.nodes], whole.wiring))
