"""`opconform replay`: one input, judged on the chosen backends."""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conformance import ops, options, plan
from conformance.case import Case
from conformance.casefile import case_from, case_table, read_case
from conformance.errors import located
from conformance.evidence import detail, values
from conformance.judge import Truth
from conformance.program import Program, Target
from conformance.settings import Settings, settings_from
from conformance.trial import Subject, Trial
from reference.answers import Bounded
from reports import wording


def main(namespace: argparse.Namespace) -> int:
    path = Path(namespace.case)
    case = read_case(path)
    settings = settings_from(options.given(namespace) | {"--op": [case.op]})
    with located(path):
        cases = [case_from(case_table(case) | {"dtype": d}) for d in settings.dtypes] or [case]
    found = [_trials(each, settings) for each in cases]
    if namespace.json:
        rows = [_row(target, trial) for trials in found for target, trial in trials.items()]
        print(json.dumps(rows, allow_nan=False))
    else:
        print(wording.printable("\n\n".join(_text(trials, settings) for trials in found)))
    statuses = {trial.status for trials in found for trial in trials.values()}
    return 1 if "fail" in statuses else 0 if statuses & {"pass", "known"} else 2


def _trials(case: Case, settings: Settings) -> dict[Target, Trial]:
    variant, truth, ledger = ops.get(case.op).variant_of(case), Truth.of(case), settings.ledger()
    opsets = settings.opsets or (plan.HOME_OPSET,)
    targets = [
        Target(b, opset)
        for b in settings.backends
        for opset in (opsets if b.has_opset else (None,))
    ]
    with settings.pool(ledger, optimise=True) as pool:
        return {t: Subject.of(Program(variant, t), pool, ledger).trial(truth) for t in targets}


def _row(target: Target, trial: Trial) -> dict[str, Any]:
    answers = trial.truth.answers
    return {
        "backend": target.backend.name,
        "opset": target.opset,
        "dtype": trial.truth.case.dtype,
        "status": trial.status,
        "expected": values([answer.value for answer in answers]),
        "actual": values(trial.outcome.outputs),
        "bound": values([answer.bound for answer in answers if isinstance(answer, Bounded)]),
        "symptoms": list(dict.fromkeys(divergence.symptom for divergence, _ in trial.parts)),
        "entries": list(dict.fromkeys(entry.id for _, entry in trial.parts if entry)),
        "detail": trial.gap.message
        if trial.gap
        else "; ".join(detail(trial, d) for d, _ in trial.parts),
    }


def _text(trials: Mapping[Target, Trial], settings: Settings) -> str:
    case = next(iter(trials.values())).truth.case
    rows = {str(target): _row(target, trial) for target, trial in trials.items()}
    first, width = next(iter(rows.values())), max(map(len, rows))
    lines = [
        f"{case.op}, {case.dtype}",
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
    entries = {entry.id: entry for trial in trials.values() for _, entry in trial.parts if entry}
    for entry in entries.values():
        lines += ["", f"Known ({entry.id}): {entry.title}. At fault: {entry.component}."]
        lines.append(f"Workaround: {' '.join(entry.workaround.split())}")
    if settings.missing:
        lines += ["", f"NOT CHECKED, not installed: {', '.join(settings.missing)}"]
    return "\n".join(lines)
