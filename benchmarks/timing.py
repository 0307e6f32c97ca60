"""The time and the memory of one opconform command, from its start to its verdict."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import psutil

from conformance.files.results import read_results
from reports.format.comparison import ModelComparison
from reports.format.results import Results
from reports.text import layer_text

Size: TypeAlias = Callable[[psutil.Process], int]


@dataclass(frozen=True)
class Timing:
    """Peaks of memory, in GB: of the largest process, and of all of them together. `cpu` is in seconds."""

    seconds: float
    cpu: float
    largest: float
    together: float
    results: Results

    def __str__(self) -> str:
        times = f"{self.seconds:.1f} s, {self.cpu:.1f} s of CPU"
        return f"{times}; largest process {self.largest:.2f} GB, all {self.together:.2f} GB"


def resident(process: psutil.Process) -> int:
    return process.memory_info().rss


def proportional(process: psutil.Process) -> int:
    return process.memory_full_info().pss


def measured(arguments: Sequence[str], size: Size = resident, **variables: str) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        started, spent = time.perf_counter(), _cpu_of_children()
        samples = list(_memory(_started([*arguments, "--out", out], variables), size))
        seconds, results = time.perf_counter() - started, read_results(Path(out))
    largest, together = (max(map(combine, samples)) / 2**30 for combine in (max, sum))
    return Timing(seconds, _cpu_of_children() - spent, largest, together, results)


def comparison_of(timing: Timing) -> ModelComparison:
    found = timing.results.check and timing.results.check.comparison
    assert found
    return found


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def told(timing: Timing) -> str:
    lines = [str(timing)]
    for each in timing.results.check.configurations if timing.results.check else ():
        lines += [f"{each.name}: {each.outcome}; {layer_text.counts(each)}"]
        lines += [
            f"wrong: {layer_text.title(x)}. {layer_text.effect(x)} Entry: {x.entry or 'none'}"
            for x in each.wrong_layers
        ]
        notes = Counter(f"{x.kind}. Entry: {x.entry or 'none'}" for x in each.noted_layers)
        lines += [f"notes: {count} of {kind}" for kind, count in notes.items()]
        lines += [f"not judged: {len(nodes)}, {why}" for why, nodes in layer_text.unjudged(each)]
        lines += [f"not checked: {why}" for why in each.gaps]
        lines += [*layer_text.findings(each), *layer_text.simulation(each)]
    return "\n  ".join(lines)


def _started(arguments: Sequence[str], variables: Mapping[str, str]) -> psutil.Popen:
    command, quiet = [sys.executable, "-m", "opconform", *arguments], subprocess.DEVNULL
    return psutil.Popen(command, env={**os.environ, **variables}, stdout=quiet, stderr=quiet)


def _memory(run: psutil.Popen, size: Size) -> Iterator[list[int]]:
    """The sizes of a run's processes, sampled until it ends."""
    while True:
        with contextlib.suppress(psutil.Error):
            yield [size(process) for process in (run, *run.children(recursive=True))]
        with contextlib.suppress(psutil.TimeoutExpired):
            run.wait(2 if size is proportional else 0.25)  # That size is slow to read.
            return
