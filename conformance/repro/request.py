"""From the word that a user gives to one input, one route, and the divergence to look for."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance import libraries
from conformance.case import Case
from conformance.casefile import case_from, read_case
from conformance.errors import UsageError, located
from conformance.ledger.entries import Record
from conformance.ledger.matching import Ledger
from conformance.options import DEFAULT_OUT
from conformance.plan import HOME_OPSET
from conformance.program import Target
from conformance.reading import MOST_LEDGER_BYTES, read_text
from conformance.resultsfile import read_results
from conformance.settings import Settings, settings_from
from reports.results import Finding

Options = Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    """`entry` and `symptoms` describe the divergence that is asked for. A case file has neither."""

    name: str
    case: Case
    target: Target
    settings: Settings
    entry: str | None = None
    symptoms: tuple[str, ...] = ()


def request_for(word: str, results: str | None, given: Options) -> Request:
    if os.path.isfile(word):
        case = read_case(Path(word))
        if "--backend" not in given:
            raise UsageError(f"{word}: a case file needs --backend, such as --backend ort-dynamo")
        return Request(Path(word).stem, case, *_route(case, given))
    own = [(name, read_text(Path(name), MOST_LEDGER_BYTES)) for name in given.get("--ledger", ())]
    ledger = Ledger.load(list(dict.fromkeys(own)), "--no-ledger" not in given)
    for entry in ledger.entries:
        if entry.id == word:
            case, witness = entry.witness_case, entry.witness
            route = _route(case, {"--backend": [witness.backend], **given}, witness.opset)
            return Request(word, case, *route, entry.id, entry.symptoms)
    path = Path(results or os.path.join(DEFAULT_OUT, "results.json"))
    findings = read_results(path).findings if results or path.exists() else ()
    for finding in findings:
        if finding.id == word:
            with located(f"{path}: finding {word}"):
                return _of_finding(finding, given)
    if any(gap.id == word for gap in ledger.gaps):
        raise UsageError(f"{word} is a support gap, which has no input to reproduce")
    for record in ledger.left_out:
        if record.id == word:
            raise UsageError(f"{word} {_why_left_out(record)}")
    ids = [*(entry.id for entry in ledger.entries), *(finding.id for finding in findings)]
    where = f"a finding in {path}" + ("" if path.exists() else " (there is no such file)")
    raise UsageError(f"{word!r} is not a case file, a ledger entry or {where}.{_hint(word, ids)}")


def _why_left_out(record: Record) -> str:
    if fixes := record.fixed_by(libraries.versions()):
        return f"is fixed in {' and '.join(fixes)}: install an older version to see it"
    releases = " and ".join(map(" ".join, record.absent_until.items()))
    return f"is absent up to {releases}: install a newer version to see it"


def _of_finding(finding: Finding, given: Options) -> Request:
    case = case_from(finding.smallest.case)
    stored = _stored_options(finding)
    merged = {"--backend": [finding.selector or finding.backend], **stored, **given}
    if ledgers := [*stored.get("--ledger", ()), *given.get("--ledger", ())]:
        merged["--ledger"] = list({os.path.abspath(name): name for name in ledgers}.values())
    route = _route(case, merged, finding.smallest.opset, finding.backend)
    return Request(finding.id, case, *route, finding.entry, (finding.symptom,))


def _stored_options(finding: Finding) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for option in finding.options:
        flag, _, value = option.partition("=")
        if flag == "--ledger":
            found.setdefault(flag, []).append(value)
        elif flag in ("--case-timeout", "--memory-limit", "--no-ledger"):
            found[flag] = value or True
    return found


def _route(
    case: Case, given: Options, opset: int | None = None, preferred: str = ""
) -> tuple[Target, Settings]:
    """`preferred` names the backend to take where a module offers several."""
    settings = settings_from({**given, "--op": [case.op]})
    backends = [b for b in settings.backends if b.name == preferred] or settings.backends
    if len(backends) > 1:
        # A module's kernels have no selector of their own, so the bare module means them.
        backends = [b for b in backends if b.selector in given["--backend"] and b.ops] or backends
    if len(backends) > 1:
        choices = ", ".join(backend.selector for backend in backends)
        raise UsageError(f"a script shows one backend. Choose from {choices}.")
    if len(settings.opsets) > 1:
        raise UsageError("a script shows one opset, and --opset names several")
    opset = settings.opsets[0] if settings.opsets else opset or HOME_OPSET
    return Target(backends[0], opset if backends[0].has_opset else None), settings


def _hint(word: str, ids: list[str]) -> str:
    containing = sorted((name for name in ids if word.lower() in name.lower()), key=len)
    close = difflib.get_close_matches(word[:200], ids, n=3, cutoff=0.3)
    nearest = list(dict.fromkeys([*containing[:3], *close]))[:5]
    listed = "".join(f"\n  {name}" for name in nearest)
    return f" The nearest ids:{listed}" if nearest else " See: opconform list divergences"
