"""`opconform replay`: one input, judged on the chosen backends."""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.errors import located
from conformance.files.cases import case_from, case_table, read_case
from conformance.judging.judge import Truth
from conformance.ops import CATALOGUE
from conformance.planning import options
from conformance.planning.settings import Settings, settings_from
from conformance.search.describing import detail, values
from conformance.search.judged import JudgedCase, Subject
from reference.bounds import Bounded
from reports.text import wording


def main(namespace: argparse.Namespace) -> int:
    path = Path(namespace.case)
    case = read_case(path, namespace.registries.get("catalogue", CATALOGUE))
    settings = settings_from(
        options.given(namespace) | {"--op": [case.op.name]}, **namespace.registries
    )
    with located(path):
        cases = [
            case_from(case_table(case) | {"dtype": d}, settings.catalogue) for d in settings.dtypes
        ] or [case]
    found = [_judged_cases(each, settings) for each in cases]
    if namespace.json:
        rows = [
            _row(target, judged)
            for judged_cases in found
            for target, judged in judged_cases.items()
        ]
        print(json.dumps(rows, allow_nan=False))
    else:
        print(
            wording.printable("\n\n".join(_text(judged_cases, settings) for judged_cases in found))
        )
    statuses = {judged.status for judged_cases in found for judged in judged_cases.values()}
    return 1 if "fail" in statuses else 0 if statuses & {"pass", "known"} else 2


def _judged_cases(case: Case, settings: Settings) -> dict[Target, JudgedCase]:
    variant, truth, ledger = case.variant(), Truth.of(case), settings.ledger()
    targets = dict.fromkeys(
        b.at(opset) for b in settings.backends for opset in settings.opsets or [0]
    )
    with settings.pool(ledger, optimise=True) as pool:
        return {t: Subject.of(Program(variant, t), pool, ledger).judged(truth) for t in targets}


def _row(target: Target, judged: JudgedCase) -> dict[str, Any]:
    answers = judged.truth.answers
    return {
        "backend": target.backend.name,
        "opset": target.opset,
        "dtype": judged.truth.case.dtype,
        "status": judged.status,
        "expected": values([answer.value for answer in answers]),
        "actual": values(judged.outcome.outputs),
        "bound": values([answer.bound for answer in answers if isinstance(answer, Bounded)]),
        "symptoms": list(dict.fromkeys(divergence.symptom for divergence, _ in judged.parts)),
        "entries": list(dict.fromkeys(entry.id for _, entry in judged.parts if entry)),
        "detail": judged.gap.message
        if judged.gap
        else "; ".join(detail(judged, d) for d, _ in judged.parts),
    }


def _text(judged_cases: Mapping[Target, JudgedCase], settings: Settings) -> str:
    case = next(iter(judged_cases.values())).truth.case
    rows = {str(target): _row(target, judged) for target, judged in judged_cases.items()}
    first, width = next(iter(rows.values())), max(map(len, rows))
    lines = [
        f"{case.op.name}, {case.dtype}",
        *(f"  {line}" for line in wording.input_lines(case_table(case))),
    ]
    lines += [
        f"{name}: {wording.brief(first[name])}"
        for name in ("expected", "bound")
        if first[name] is not None
    ]
    lines.append("")
    for name, row in rows.items():
        answer = "" if row["actual"] is None else wording.brief(row["actual"], 100) + "  "
        lines.append(f"{name:{width}}  {row['status']:11}  {answer}{row['detail'][:300]}".rstrip())
    entries = {
        entry.id: entry for judged in judged_cases.values() for _, entry in judged.parts if entry
    }
    for entry in entries.values():
        lines += ["", f"Known ({entry.id}): {entry.title}. At fault: {entry.component}."]
        lines.append(f"Workaround: {' '.join(entry.workaround.split())}")
    if settings.missing:
        lines += ["", f"NOT CHECKED, not installed: {', '.join(settings.missing)}"]
    return "\n".join(lines)
