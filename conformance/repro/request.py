"""From the word that a user gives to one input, one route, and the divergence to look for."""

import difflib
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.backends import environment
from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.errors import UsageError, located
from conformance.core.graph_case import GraphCase
from conformance.files.cases import case_from
from conformance.files.graphs import graph_from, is_graph
from conformance.files.reading import read_json
from conformance.files.results import read_results, results_path
from conformance.ledger.entries import Record
from conformance.ledger.matching import Ledger
from conformance.ops import Catalogue
from conformance.planning.op_files import only_with_files
from conformance.planning.options import DEFAULT_OUT, Options
from conformance.planning.settings import (
    Registries,
    Settings,
    own_ledgers,
    settings_for,
    settings_from,
)
from reports.format.own_files import from_here
from reports.format.results import Finding, Results

# Never --op: a results file must not choose the formulas that are imported.
_REPLAYED = (
    "--case-timeout",
    "--memory-limit",
    "--no-ledger",
    "--provider",
    "--device",
    "--precision",
)


@dataclass(frozen=True)
class Request:
    """`entry` and `symptoms` describe the divergence that is asked for. A case file has neither."""

    name: str
    case: Case | GraphCase
    target: Target
    settings: Settings
    entry: str | None = None
    symptoms: tuple[str, ...] = ()


def request_for(word: str, results: str | None, options: Options, known: Registries) -> Request:
    catalogue = only_with_files(known.catalogue, options)
    route = functools.partial(_route, replace(known, catalogue=catalogue))
    if os.path.isfile(word):
        table = read_json(Path(word))
        with located(Path(word)):
            case = _case(table, catalogue)
        if not options.backend:
            example = "onnxslim" if is_graph(table) and "language" not in table else "ort-dynamo"
            raise UsageError(f"{word}: a case file needs --backend, such as --backend {example}")
        return Request(Path(word).stem, *route(case, options))
    ledger = Ledger.load(own_ledgers(options), not options.no_ledger, catalogue)
    for entry in (*ledger.witnessed, *ledger.graph_entries):
        if entry.name == word:
            case, witness = _case(entry.witness.case, catalogue), entry.witness
            where = route(case, options.over(Options(backend=[witness.backend])), witness.opset)
            return Request(word, *where, entry.id, entry.symptoms)
    path = Path(results or os.path.join(DEFAULT_OUT, "results.json"))
    run = read_results(path) if results or path.exists() else Results()
    findings, located_here = (
        run.findings,
        functools.partial(from_here, run, results_path(path).parent),
    )
    for finding in findings:
        if finding.id == word:
            with located(f"{path}: finding {word}"):
                case = _case(finding.smallest.case, catalogue)
                opset = finding.smallest.opset
                where = route(
                    case, _options(finding, options, located_here), opset, finding.backend
                )
            return Request(word, *where, finding.entry, (finding.symptom,))
    if any(gap.id == word for gap in ledger.gaps):
        raise UsageError(f"{word} is a support gap, which has no input to reproduce")
    for record in ledger.left_out:
        if word in record.ids:
            raise UsageError(f"{word} {_why_left_out(record)}")
    ids = [each.id for each in (*ledger.entries, *ledger.graph_entries)]
    ids += [finding.id for finding in findings]
    place = f"a finding in {path}" + ("" if path.exists() else " (there is no such file)")
    raise UsageError(f"{word!r} is not a case file, a ledger entry or {place}.{_hint(word, ids)}")


def _case(table: Any, catalogue: Catalogue) -> Case | GraphCase:
    return graph_from(table) if is_graph(table) else case_from(table, catalogue)


def _why_left_out(record: Record) -> str:
    if fixes := record.fixed_by(environment.versions()):
        return f"is fixed in {' and '.join(fixes)}: install an older version to see it"
    if not record.fits_processor(environment.processor_flags()):
        flags = (f"{'with' if has else 'without'} {flag}" for flag, has in record.processor.items())
        return f"needs a processor {' and '.join(flags)}"
    releases = " and ".join(map(" ".join, record.absent_until.items()))
    return f"is absent up to {releases}: install a newer version to see it"


def _options(finding: Finding, options: Options, located_here: Callable[[str], str]) -> Options:
    """Those that the finding was judged with, unless the user gives others. Ledgers add up."""
    pairs = [option.partition("=")[::2] for option in finding.options]
    stored = Options.stored(pair for pair in pairs if pair[0] in _REPLAYED)
    ledgers = [
        *(located_here(value) for flag, value in pairs if flag == "--ledger"),
        *options.ledger,
    ]
    distinct = list({os.path.abspath(name): name for name in ledgers}.values())
    stored = replace(stored, backend=[located_here(finding.selector) or finding.backend])
    return replace(options.over(stored), ledger=distinct)


def _route(
    known: Registries,
    case: Case | GraphCase,
    options: Options,
    opset: int | None = None,
    name: str = "",
) -> tuple[Case | GraphCase, Target, Settings]:
    """`name` is the backend to take where a module offers several."""
    if isinstance(case, GraphCase):
        settings = settings_for(case, options, known)
    else:
        settings = settings_from(replace(options, op=[case.op.name]), known)
    backends = [b for b in settings.every_backend if b.name == name] or settings.every_backend
    if len(backends) > 1:
        # A module's kernels have no selector of their own, so the bare module means them.
        named = options.backend
        backends = [b for b in backends if b.selector in named and b.runtime.ops] or backends
    if len(backends) > 1:
        choices = ", ".join(backend.selector for backend in backends)
        raise UsageError(f"a script shows one backend. Choose from {choices}.")
    if len(settings.opsets) > 1:
        raise UsageError("a script shows one opset, and --opset names several")
    opset = settings.opsets[0] if settings.opsets else opset
    if isinstance(case, GraphCase):
        case = replace(case, opset=opset or case.opset)
    return case, backends[0].at(opset), settings


def _hint(word: str, ids: list[str]) -> str:
    containing = sorted((name for name in ids if word.lower() in name.lower()), key=len)
    close = difflib.get_close_matches(word[:200], ids, n=3, cutoff=0.3)
    nearest = list(dict.fromkeys([*containing[:3], *close]))[:5]
    listed = "".join(f"\n  {name}" for name in nearest)
    return f" The nearest ids:{listed}" if nearest else " See: opconform list divergences"
