"""`opconform replay` of a graph: judged whole on each backend, and traced to its causes."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from conformance.cli.replayed import Row, answer_lines, closing_lines, row_of
from conformance.core.errors import located
from conformance.core.graph_case import ONNX_GRAPH, GraphCase
from conformance.files.arrays import beginning, previewed
from conformance.files.graphs import graph_from, graph_table
from conformance.graphs.causes import Cause, Examiner
from conformance.graphs.given import expectation_for
from conformance.graphs.tally import cell_of
from conformance.graphs.trials import Trial, language_of
from conformance.planning.options import Options
from conformance.planning.settings import Registries, Settings, settings_for
from reference.numerics import Array
from reports.format.checks import NOT_ALL_CHECKED
from reports.format.results import Cell
from reports.text import wording


@dataclass(frozen=True)
class _Replayed:
    """One graph on one backend."""

    trial: Trial
    causes: Sequence[Cause]
    cell: Cell

    @property
    def is_trusted(self) -> bool:
        return bool(self.trial.unjudged) and not self.cell.unjudged

    @property
    def faults(self) -> list[Cause]:
        return [cause for cause in self.causes if not cause.gap]


def main(options: Options, path: Path, table: Any, as_json: bool, known: Registries) -> int:
    with located(path):
        case = graph_from(table)
    settings = settings_for(case, options, known)
    with located(path):
        found = [*_replayed([*_variants(case, settings)], settings)]
    every = [each for group in found for each in group]
    for each in (each for each in every if each.cell.status == "error"):
        raise RuntimeError(each.trial.outcome.message)
    if as_json:
        print(json.dumps([_row(each, np.asarray) for each in every], allow_nan=False))
    else:
        print(wording.printable("\n\n".join(_text(group, settings) for group in found)))
    return _status(every)


def _variants(case: GraphCase, settings: Settings) -> Iterator[GraphCase]:
    """`--dtype` takes the place of the case's own, wherever a tensor has that."""
    typed = [graph_from(graph_table(case) | {"dtype": dtype}) for dtype in settings.dtypes]
    for each in typed or [case]:
        yield from (replace(each, opset=opset) for opset in settings.opsets or [case.opset])


def _replayed(cases: Sequence[GraphCase], settings: Settings) -> Iterator[list[_Replayed]]:
    def examined(examiner: Examiner, trial: Trial) -> _Replayed:
        causes = [*examiner.causes(trial)] if trial.symptom else []
        return _Replayed(trial, causes, cell_of(trial, causes, settings.accept_unjudged))

    language, ledger = language_of(cases[0].language), settings.ledger()
    with settings.pool(ledger, as_users_do=True) as pool:
        examiners = [Examiner(language, each, pool, ledger) for each in settings.graph_backends]
        for expectation in [expectation_for(case, settings.precision, pool) for case in cases]:
            yield [examined(each, each.tried(expectation)) for each in examiners]


def _status(every: Sequence[_Replayed]) -> int:
    if any(each.cell.status == "fail" for each in every):
        return 1
    if any(each.cell.unjudged for each in every):
        return NOT_ALL_CHECKED
    return 0 if any(e.cell.status in ("pass", "known") or e.is_trusted for e in every) else 2


def _row(replayed: _Replayed, part: Callable[[Array], Array]) -> Row:
    trial, cell = replayed.trial, replayed.cell
    row = row_of(trial.target, trial.judged, part)
    return row | {
        "dtype": trial.case.dtype,
        "status": cell.status,
        "symptoms": [] if cell.status == "unsupported" else row["symptoms"],
        "entries": [*cell.entries],
        "detail": _unchecked(replayed) or row["detail"],
        "rewritten": None if trial.rewritten is None else [*trial.rewritten()],
        "unjudged": [*trial.unjudged],
        "causes": [*map(_cause, replayed.faults)],
    }


def _unchecked(replayed: _Replayed) -> str:
    cell = replayed.cell
    if replayed.is_trusted:
        return f"it wrote {', '.join(replayed.trial.unjudged)}, which you take on trust"
    if cell.unjudged:
        trusting = f"--accept-unjudged {','.join(cell.unjudged)} takes that on trust"
        return f"it wrote {', '.join(cell.unjudged)}, which cannot be judged; {trusting}"
    return "; ".join(gap.message for gap in cell.gaps)


def _cause(cause: Cause) -> dict[str, Any]:
    return {
        "nodes": [*map(str, cause.trial.case.nodes)],
        "symptom": cause.trial.symptom,
        "entry": cause.entry.id if cause.entry else None,
        "rewrite": cause.rewrite or None,
        "at_fault": cause.entry.component if cause.entry else cause.blame and cause.blame.sentence,
    }


def _text(group: Sequence[_Replayed], settings: Settings) -> str:
    expectation = group[0].trial.expectation
    rows = {each.trial.backend.name: _row(each, beginning) for each in group}
    entries = (cause.entry for each in group for cause in each.causes if cause.entry)
    lines = [*_graph_lines(expectation.case), *answer_lines(rows, expectation.truth)]
    for each in group:
        if own := [*_lines_on(each)]:
            lines += ["", f"{each.trial.backend.name}:", *_indented(own)]
    return "\n".join([*lines, *closing_lines(entries, settings)])


def _graph_lines(case: GraphCase) -> list[str]:
    name = "graph" if case.language == ONNX_GRAPH else "program"
    lines = wording.input_lines(graph_table(case, previewed))
    return [f"{name}, {case.dtype}, opset {case.opset}", *_indented(lines)]


def _lines_on(replayed: _Replayed) -> Iterator[str]:
    trial = replayed.trial
    if trial.sketch:
        yield f"it gave: {wording.in_one_line(trial.sketch())}"
    for cause in map(_cause, replayed.faults):
        entry = f" (known: {cause['entry']})" if cause["entry"] else ""
        yield f"at fault: {cause['at_fault']}{entry}"
        if cause["nodes"] != [*map(str, trial.case.nodes)]:
            yield from _indented(["these nodes show it alone:", *_indented(cause["nodes"])])


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]
