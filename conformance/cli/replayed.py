"""What `replay` says of one result, be it of an op or of a graph."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from conformance.backends.records import Target
from conformance.core.dtypes import widened
from conformance.files.arrays import listed
from conformance.judging.judge import Truth
from conformance.judging.leeway import leeways
from conformance.ledger.entries import Entry
from conformance.planning.settings import Settings
from conformance.repro.accepted import selections
from conformance.search.describing import detail, values, weakness
from conformance.search.judged import JudgedCase
from reference.numerics import Array, Bounded
from reference.shared.suppression import Kept
from reports.text import wording

Row = dict[str, Any]
_MOST_WITH_EVERY_ANSWER = 1 << 16
_SELECTIONS = "tied scores may come in any order, and an IoU at the threshold may round either way"


def row_of(target: Target, judged: JudgedCase, part: Callable[[Array], Array]) -> Row:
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


def answer_lines(rows: Mapping[str, Row], truth: Truth) -> list[str]:
    """What is right, and then a line for each row, by its name."""
    first, width = next(iter(rows.values())), max(map(len, rows))
    lines = [
        f"{name}: {wording.brief(first[name])}"
        for name in ("expected", "bound")
        if first[name] is not None
    ]
    accepted = max((row["accepted"] for row in rows.values()), key=len)
    lines += [*(_accepted_line(each, len(truth.answers) > 1) for each in accepted), ""]
    for name, row in rows.items():
        answer = "" if row["actual"] is None else wording.brief(row["actual"], 100) + "  "
        lines.append(f"{name:{width}}  {row['status']:11}  {answer}{row['detail'][:300]}".rstrip())
    return lines


def closing_lines(entries: Iterable[Entry], settings: Settings) -> list[str]:
    lines = []
    for entry in {entry.id: entry for entry in entries}.values():
        lines += ["", f"Known ({entry.id}): {entry.title}. At fault: {entry.component}."]
        lines.append(f"Workaround: {' '.join(entry.workaround.split())}")
    if settings.missing:
        lines += ["", f"NOT CHECKED, not installed: {', '.join(settings.missing)}"]
    return lines
