"""Adds what runs met to the ledger's seen.toml and errors.toml: `python -m tools.sightings RESULTS...`."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from conformance.core.errors import UsageError
from conformance.files.results import read_results
from conformance.ledger.entries import SEEN, Record, our_ledger
from conformance.ledger.sightings import ERRORS, recorded_errors
from reports.format import runs
from reports.format.results import Results

Versions = Mapping[str, Sequence[str]]

_PREFACE = """\
# The versions on which each record was seen. `python -m tools.sightings RESULTS...` writes this file.
"""
_ERRORS_PREFACE = """\
# The relative error of each witness, up to 1. `python -m tools.sightings RESULTS...` writes this file.
"""
# The libraries whose versions are kept for a new record, by the first word of its component.
LIBRARIES = {
    "PyTorch": ("torch",),
    "torch.compile": ("torch",),
    "torchvision": ("torchvision",),
    "TorchScript": ("torch",),
    "dynamo": ("torch", "onnxscript"),
    "ONNX": ("onnx",),
    "onnxruntime": ("onnxruntime",),
    "onnxscript": ("onnxscript",),
    "onnxslim": ("onnxslim",),
    "onnxsim": ("onnxsim",),
    "TVM": ("apache-tvm",),
    "OpenVINO": ("openvino",),
}


def libraries_of(record: Record) -> tuple[str, ...]:
    return LIBRARIES[record.component.split()[0].removesuffix("'s")]


def met(run: Results, records: Sequence[Record]) -> Iterator[Record]:
    """A gap that is said to hold `always` must have left its cells nothing that runs."""
    ids = {entry.id for entry in run.ledger if entry.witness == "confirmed"}
    ids |= {name for cell in run.cells for name in cell.entries}
    ids |= {gap.id or "" for cell in run.cells for gap in cell.gaps}
    partial = {gap.id for cell in run.cells if cell.status != "unsupported" for gap in cell.gaps}
    for record in records:
        if record.id in ids and not (getattr(record, "always", False) and record.id in partial):
            yield record


def sightings(every: Iterable[Results]) -> dict[str, Versions]:
    """What is on record, and what these runs add. A record that is gone is left out."""
    records: list[Record] = [*our_ledger().divergence, *our_ledger().gap]
    seen = {record.id: dict(record.versions) for record in records}
    for run in every:
        installed = run.environment.versions
        for record in met(run, records):
            own = seen[record.id]
            for name in installed.keys() & (record.versions or libraries_of(record)):
                found = {*own.get(name, ()), Version(installed[name]).public}
                own[name] = tuple(sorted(found, key=Version))
    return {name: versions for name, versions in seen.items() if versions}


def text_of(seen: Mapping[str, Versions]) -> str:
    def line(name: str) -> str:
        pairs = (
            f"{library} = {json.dumps(found)}" for library, found in sorted(seen[name].items())
        )
        return f"{name} = {{ {', '.join(pairs)} }}\n"

    return _PREFACE + "".join(map(line, sorted(seen)))


def errors_text(every: Iterable[Results]) -> str:
    """A later run's figure replaces an earlier one's. An entry that is gone is left out."""
    measured = {e.id: e.error for run in every for e in run.ledger if e.error is not None}
    errors = recorded_errors() | measured
    ids = sorted(entry.id for entry in our_ledger().divergence if entry.id in errors)
    return _ERRORS_PREFACE + "".join(f"{id} = {float(f'{errors[id]:.2g}')}\n" for id in ids)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.sightings")
    parser.add_argument("results", nargs="*", type=Path, help="results files or output folders")
    parser.add_argument(
        "--out", type=Path, default=SEEN, help="another file to write, with errors.toml beside it"
    )
    given = parser.parse_args(arguments)
    try:
        every = [run for path in given.results for run in runs.runs_in(read_results(path))]
        given.out.write_text(text_of(sightings(every)), "utf-8")
        given.out.with_name(ERRORS.name).write_text(errors_text(every), "utf-8")
    except (UsageError, InvalidVersion, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
