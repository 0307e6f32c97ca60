"""`opconform replay`: one input, judged on the chosen backends."""

import functools
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.core.errors import located
from conformance.files.arrays import beginning, listed, previewed
from conformance.files.cases import case_from, case_table, read_case
from conformance.judging.judge import Truth
from conformance.judging.leeway import leeways
from conformance.planning.op_files import only_with_files
from conformance.planning.options import Options
from conformance.planning.settings import BUILT_IN, Registries, Settings, settings_from
from conformance.repro.accepted import selections
from conformance.search.describing import detail, values, weakness
from conformance.search.judged import JudgedCase, Subject
from reference.numerics import Array, Bounded
from reference.shared.suppression import Kept
from reports.text import wording

_MOST_WITH_EVERY_ANSWER = 1 << 16
_SELECTIONS = "tied scores may come in any order, and an IoU at the threshold may round either way"


def main(options: Options, file: str, as_json: bool, known: Registries = BUILT_IN) -> int:
    known = replace(known, catalogue=only_with_files(known.catalogue, options))
    case = read_case(path := Path(file), known.catalogue)
    settings = settings_from(replace(options, op=[case.op.name]), known)
    with located(path):
        cases = [
            case_from(case_table(case) | {"dtype": d}, settings.catalogue) for d in settings.dtypes
        ] or [case]
    found = [_judged_cases(each, settings) for each in cases]
    if as_json:
        rows = [
            _row(target, judged, np.asarray)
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


def _row(target: Target, judged: JudgedCase, part: Callable[[Array], Array]) -> dict[str, Any]:
    """`part` picks what is listed of each array."""
    answers = judged.truth.answers
    return {
        "backend": target.backend.name,
        "opset": target.opset,
        "dtype": judged.truth.case.dtype,
        "status": judged.status,
        "expected": values([part(answer.value) for answer in answers]),
        "actual": values([part(output) for output in judged.outcome.outputs]),
        "bound": values([part(answer.bound) for answer in answers if isinstance(answer, Bounded)]),
        "accepted": _accepted(judged.truth) if _needs_leeway(judged) else [],
        "symptoms": list(dict.fromkeys(divergence.symptom for divergence, _ in judged.parts)),
        "entries": list(dict.fromkeys(entry.id for _, entry in judged.parts if entry)),
        "detail": _detail(judged),
    }


def _detail(judged: JudgedCase) -> str:
    if judged.status == "unchecked":
        return weakness(judged.truth)
    return (
        judged.gap.message if judged.gap else "; ".join(detail(judged, d) for d, _ in judged.parts)
    )


def _needs_leeway(judged: JudgedCase) -> bool:
    """Other answers are dear to work out, so a large case lists them only if a result may be one."""
    if judged.truth.case.size <= _MOST_WITH_EVERY_ANSWER:
        return True
    with np.errstate(all="ignore"):
        return not judged.parts and any(
            not np.all(np.abs(widened(output) - answer.value) <= getattr(answer, "bound", 0))
            for answer, output in zip(judged.truth.answers, judged.outcome.outputs, strict=False)
        )


@functools.lru_cache(maxsize=1)
def _accepted(truth: Truth) -> list[dict[str, Any]]:
    found = []
    for output, answer in enumerate(truth.answers):
        for each in leeways(truth, output):
            found.append(asdict(each) | {"values": listed(np.array(each.values))})
        if isinstance(answer, Kept):
            others = selections(truth, output)
            if others is None or others[1:]:
                whole = {"output": output, "at": (), "count": 1, "reason": _SELECTIONS}
                found.append(whole | {"values": [listed(each) for each in (others or [])[1:]]})
    return found


def _accepted_line(accepted: Mapping[str, Any], several_outputs: bool) -> str:
    where = f" in output {accepted['output']}" if several_outputs else ""
    where += f" at {list(accepted['at'])}" if accepted["at"] else ""
    where += f", and likewise at {accepted['count'] - 1:,} more" if accepted["count"] > 1 else ""
    answers = (
        " or ".join(map(wording.brief, accepted["values"][:8]))
        or "any selection that differs only so"
    )
    return f"also accepted{where}: {answers}, since {accepted['reason']}"


def _text(judged_cases: Mapping[Target, JudgedCase], settings: Settings) -> str:
    truth = next(iter(judged_cases.values())).truth
    case = truth.case
    rows = {str(target): _row(target, judged, beginning) for target, judged in judged_cases.items()}
    first, width = next(iter(rows.values())), max(map(len, rows))
    lines = [
        f"{case.op.name}, {case.dtype}",
        *(f"  {line}" for line in wording.input_lines(case_table(case, previewed))),
    ]
    lines += [
        f"{name}: {wording.brief(first[name])}"
        for name in ("expected", "bound")
        if first[name] is not None
    ]
    accepted = max((row["accepted"] for row in rows.values()), key=len)
    lines += [*(_accepted_line(each, len(truth.answers) > 1) for each in accepted), ""]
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
