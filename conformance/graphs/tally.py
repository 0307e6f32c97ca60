"""What became of a job's graphs, in the results format."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from conformance.backends.stages import OURS
from conformance.core.outcome import Outcome
from conformance.files.graphs import graph_table
from conformance.graphs.causes import Cause, Examiner
from conformance.graphs.trials import Expectation, Trial
from conformance.judging.judge import Verdict
from conformance.ledger.sightings import known
from conformance.search.describing import evidence_of, reply
from reports.format.graphs import GRAPH_OP
from reports.format.merge import merged
from reports.format.results import Cell, Evidence, Finding, Gap, Known, Reply, Results

_LONGEST_NAME = 60


@dataclass
class Tally:
    """`examiners` are those of all the job's backends."""

    examiners: Sequence[Examiner]
    replay_options: tuple[str, ...] = ()
    trusted: Sequence[str] = ()
    cells: list[Cell] = field(default_factory=list)
    findings: dict[str, Finding] = field(default_factory=dict)
    entries: dict[str, Known] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add(
        self, examiner: Examiner, trial: Trial, causes: Sequence[Cause], number: int | None = None
    ) -> None:
        """`number` is that of a generated graph."""
        self.cells.append(cell_of(trial, causes, self.trusted))
        if trial.outcome.fault == OURS:
            self.problems.append(f"a graph on {trial.target}: {trial.outcome.message}")
        self.entries |= {each.entry.id: known(each.entry) for each in causes if each.entry}
        shown = {_id(each): each for each in causes if each.trial.symptom and not each.gap}
        for id, cause in shown.items():
            self._count(id, examiner, cause, trial, number)

    def spare(self, examiner: Examiner, expectation: Expectation) -> None:
        """Counts a graph that was not run."""
        cell = cell_of(Trial(expectation, examiner.backend, Outcome(), Verdict((), {})), [])
        self.cells.append(replace(cell, status="unchecked", cases=0, weak=1))

    def results(self) -> Results:
        found = Results(
            cells=tuple(self.cells),
            findings=tuple(self.findings.values()),
            ledger=tuple(self.entries.values()),
            problems=tuple(self.problems[:1]),
        )
        return merged([found])

    def _count(
        self, id: str, examiner: Examiner, cause: Cause, whole: Trial, number: int | None
    ) -> None:
        before = self.findings.get(id)
        if before and len(before.node_types) <= len(cause.node_types):
            found = before
        else:
            found = self._finding(id, cause if cause.entry else examiner.plainest(cause))
        opsets = {*(before.opsets if before else ()), *filter(None, [whole.target.opset])}
        self.findings[id] = replace(
            found,
            first=before.first if before else number,
            count=1 + (before.count if before else 0),
            opsets=tuple(sorted(opsets)),
            dtypes=tuple(sorted({*(before.dtypes if before else ()), whole.case.dtype})),
        )

    def _finding(self, id: str, cause: Cause) -> Finding:
        trial, backend = cause.trial, cause.trial.backend
        shown = evidence(trial)
        if not cause.entry:
            shown = replace(
                shown, replies=tuple(self._reply(e, trial, shown) for e in self.examiners)
            )
        return Finding(
            id=id,
            op=GRAPH_OP,
            backend=backend.name,
            dtype=trial.case.dtype,
            symptom=trial.symptom,
            entry=cause.entry.id if cause.entry else None,
            count=0,
            opsets=(),
            smallest=shown,
            worst=shown,
            blame=cause.blame.sentence if cause.blame else "",
            at_fault=cause.blame,
            stages=(trial.stage,),
            options=(*self.replay_options, *map("=".join, backend.runtime.setup.flags.items())),
            selector=backend.selector if backend.runtime.module else "",
            node_types=cause.node_types,
            rewrite=cause.rewrite,
        )

    def _reply(self, examiner: Examiner, shown_by: Trial, shown: Evidence) -> Reply:
        is_own = examiner.backend is shown_by.backend
        trial = shown_by if is_own else examiner.tried(shown_by.expectation)
        causes = [examiner.explained(trial) or Cause(trial)] if trial.symptom else []
        found = reply(trial.target, trial.judged, shown_by.verdict.divergences[0], shown.at)
        return replace(found, status=cell_of(trial, causes).status)


def evidence(trial: Trial) -> Evidence:
    case, divergence = trial.case, trial.verdict.divergences[0]
    file = f"cases/{GRAPH_OP}-{case.dtype}-{case.digest[:10]}.json"
    found = evidence_of(trial.judged, divergence, graph_table(case), file, trial.target.opset)
    names = trial.expectation.truth.names or dict(enumerate(case.outputs))
    is_of_all = trial.outcome.fault or divergence.symptom == "mutation"
    rewritten = trial.sketch() if trial.sketch else None
    return replace(
        found, output="" if is_of_all else names.get(divergence.output, ""), rewritten=rewritten
    )


def cell_of(trial: Trial, causes: Sequence[Cause], trusted: Sequence[str] = ()) -> Cell:
    """Of this one graph."""
    place = (GRAPH_OP, trial.backend.name, trial.case.dtype, trial.target.opset)
    entries = tuple(dict.fromkeys(each.entry.id for each in causes if each.entry))
    cell = Cell(
        *place, "pass", programs=1, entries=entries, rewritten=int(trial.rewritten is not None)
    )
    if any(each.is_new for each in causes):
        return replace(cell, status="fail", cases=1, failed=1)
    if entries:
        return replace(cell, status="known", excused=1)
    if causes:
        return replace(cell, status="unsupported", gaps=tuple(e.gap for e in causes if e.gap))
    if trial.outcome.fault == OURS:
        return replace(cell, status="error")
    if trial.outcome.fault:
        gap, is_module = Gap("form", trial.outcome.message), bool(trial.backend.runtime.module)
        return replace(cell, status="unsupported", gaps=(gap,), declined=int(is_module))
    if trial.unjudged or trial.expectation.truth.is_weak:
        kinds = (k for k in trial.unjudged if {k, k.rpartition(".")[2]}.isdisjoint(trusted))
        return replace(cell, status="unchecked", weak=1, unjudged=tuple(kinds))
    return replace(cell, cases=1)


def _id(cause: Cause) -> str:
    """One for each cause. A rewrite that takes single nodes, such as folding, has one for each type."""
    trial = cause.trial
    kinds = sorted(cause.node_types)
    words = [cause.rewrite, *kinds] if len(kinds) == 1 or not cause.rewrite else [cause.rewrite]
    name = re.sub(r"[^\w.]+", "-", " ".join(words)).strip("-")
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:4]}"
    own = cause.entry.id if cause.entry else f"{trial.kind_of_symptom}-{name}"
    return f"{GRAPH_OP}-{trial.backend.name}-{own}"
