"""`opconform replay`: one input, judged on the chosen backends."""

import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.cli import replay_graph
from conformance.cli.replayed import answer_lines, closing_lines, row_of
from conformance.core.case import Case
from conformance.core.errors import located
from conformance.files.arrays import beginning, previewed
from conformance.files.cases import case_from, case_table
from conformance.files.graphs import is_graph
from conformance.files.reading import read_json
from conformance.judging.judge import Truth
from conformance.planning.op_files import only_with_files
from conformance.planning.options import Options
from conformance.planning.settings import BUILT_IN, Registries, Settings, settings_from
from conformance.search.judged import JudgedCase, Subject
from reports.text import wording


def main(options: Options, file: str, as_json: bool, known: Registries = BUILT_IN) -> int:
    known = replace(known, catalogue=only_with_files(known.catalogue, options))
    if is_graph(table := read_json(path := Path(file))):
        return replay_graph.main(options, path, table, as_json, known)
    with located(path):
        case = case_from(table, known.catalogue)
    settings = settings_from(replace(options, op=[case.op.name]), known)
    with located(path):
        cases = [
            case_from(case_table(case) | {"dtype": d}, settings.catalogue) for d in settings.dtypes
        ] or [case]
    found = [_judged_cases(each, settings) for each in cases]
    if as_json:
        rows = [
            row_of(target, judged, np.asarray)
            for judged_cases in found
            for target, judged in judged_cases.items()
        ]
        print(json.dumps(rows, allow_nan=False))
    else:
        print(
            wording.printable("\n\n".join(_text(judged_cases, settings) for judged_cases in found))
        )
    every = [judged for judged_cases in found for judged in judged_cases.values()]
    for judged in (judged for judged in every if judged.status == "error"):
        raise RuntimeError(judged.outcome.message)
    statuses = {judged.status for judged in every}
    return 1 if "fail" in statuses else 0 if statuses & {"pass", "known"} else 2


def _judged_cases(case: Case, settings: Settings) -> dict[Target, JudgedCase]:
    variant, ledger = case.variant(), settings.ledger()
    truth = Truth.under(settings.precision, case)
    targets = dict.fromkeys(
        b.at(opset) for b in settings.backends for opset in settings.opsets or [0]
    )
    with settings.pool(ledger, as_users_do=True) as pool:
        found = {t: Subject.of(Program(variant, t), pool, ledger).judged(truth) for t in targets}
    if pool.on_cpu:
        print(wording.printable(wording.left_to_cpu(pool.on_cpu)), file=sys.stderr)
    return found


def _text(judged_cases: Mapping[Target, JudgedCase], settings: Settings) -> str:
    truth = next(iter(judged_cases.values())).truth
    case = truth.case
    rows = {str(target): row_of(target, each, beginning) for target, each in judged_cases.items()}
    entries = (entry for judged in judged_cases.values() for _, entry in judged.parts if entry)
    lines = [
        f"{case.op.name}, {case.dtype}",
        *(f"  {line}" for line in wording.input_lines(case_table(case, previewed))),
        *answer_lines(rows, truth),
        *closing_lines(entries, settings),
    ]
    return "\n".join(lines)
