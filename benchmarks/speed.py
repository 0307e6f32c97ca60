"""`python -m benchmarks.speed [PART...]`: how fast the suite is. Run it on an idle machine."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import psutil

from conformance.core.allocator import tune_allocator
from conformance.files.results import read_results
from conformance.ledger.matching import Ledger
from conformance.search.search import Search
from conformance.workers.pool import Pool
from reports.text import wording

_Size: TypeAlias = Callable[[psutil.Process], int]

_KERNELS = str(Path(__file__).parents[1] / "examples" / "my_kernels.py")
_SCALED = (
    "--op",
    "kl_div,embedding_bag",
    "--backend",
    "ort-dynamo",
    "--dtype",
    "float32",
    "-n",
    "0",
)


@dataclass(frozen=True)
class Timing:
    """Peaks of memory, in GB: of the largest process, and of all of them together."""

    seconds: float
    largest: float
    together: float
    counts: str

    def __str__(self) -> str:
        memory = f"largest process {self.largest:.2f} GB, all {self.together:.2f} GB"
        return f"{self.seconds:.1f} s; {memory}; {self.counts}"


def per_case() -> Iterator[str]:
    from benchmarks import per_case

    tune_allocator()  # As a run does. The hand-written loop gains from it too.
    with Pool() as pool:
        search = Search(pool, Ledger.load())
        for op in per_case.MAIN_OPS:
            runs = [per_case.costs(op, search, 1000) for _ in range(3)]
            found = sorted(runs, key=lambda run: run.opconform / run.loop)[1]
            growth = statistics.median(per_case.growth(op, search) for _ in range(3))
            yield (
                f"{op}: opconform {found.opconform * 1e3:.2f} ms, loop {found.loop * 1e3:.2f} ms, "
                f"bare call {found.bare * 1e3:.3f} ms; ratio {found.opconform / found.loop:.2f}; "
                f"ten times the elements take {growth:.1f} times as long"
            )


def startup() -> Iterator[str]:
    for arguments in (["--help"], ["list"]):
        yield f"{arguments[0]}: {statistics.median(_seconds(arguments) for _ in range(5)):.2f} s"
    for op in ("sigmoid", "kl_div"):
        timings = [timed("--backend", _KERNELS, "--op", op) for _ in range(3)]
        yield f"{op} of a kernel module: {sorted(timings, key=lambda t: t.seconds)[1]}"


def cold() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as empty:
        yield f"default profile, cold: {timed('-n', '2', cache=empty)}"


def warm() -> Iterator[str]:
    # A proportional size is slow to read, so it is read only while a core is spare.
    two, one = timed("-n", "2"), timed("-n", "1", size=_proportional)
    yield f"default profile, -n 2: {two}"
    yield f"default profile, -n 1, with shared pages counted once: {one}"
    yield f"-n 2 is {one.seconds / two.seconds:.2f} times as fast"


def quick() -> Iterator[str]:
    timed("--profile", "quick", "--examples", "1", "-n", "2")  # Fills the cache.
    yield f"quick profile: {timed('--profile', 'quick', '-n', '2')}"


def scaling() -> Iterator[str]:
    timed(*_SCALED, "--opset", "18", "--examples", "1")
    few, many = (timed(*_SCALED, "--opset", "18", "--examples", count) for count in ("200", "2000"))
    yield f"200 examples: {few}"
    yield f"2,000 examples: {many}"
    yield f"ten times the examples take {many.seconds / few.seconds:.1f} times as long"


PARTS: dict[str, Callable[[], Iterator[str]]] = {
    part.__name__.replace("_", "-"): part
    for part in (per_case, startup, quick, scaling, warm, cold)
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)"
    )
    names = parser.parse_args(arguments).parts or list(PARTS)
    if unknown := [name for name in names if name not in PARTS]:
        parser.error(f"unknown part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    for name in names:
        for line in PARTS[name]():
            print(line, flush=True)


def _resident(process: psutil.Process) -> int:
    return process.memory_info().rss


def _proportional(process: psutil.Process) -> int:
    return process.memory_full_info().pss


def timed(*options: str, cache: str = "", size: _Size = _resident) -> Timing:
    """One `opconform run`, from its start to its verdict."""
    environment = os.environ | ({"OPCONFORM_CACHE": cache} if cache else {})
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "opconform", "run", *options, "--out", out]
        started = time.perf_counter()
        run = psutil.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        samples = list(_memory(run, size))
        seconds, results = time.perf_counter() - started, read_results(Path(out))
    counts = f"{wording.case_counts(results)}; building took {results.run.build_seconds:.0f} s"
    largest, together = (max(map(combine, samples)) / 2**30 for combine in (max, sum))
    return Timing(seconds, largest, together, f"{counts}; {wording.headline(results)}")


def _memory(run: psutil.Popen, size: _Size) -> Iterator[list[int]]:
    """The sizes of a run's processes, sampled until it ends."""
    while True:
        with contextlib.suppress(psutil.Error):
            yield [size(process) for process in (run, *run.children(recursive=True))]
        with contextlib.suppress(psutil.TimeoutExpired):
            run.wait(0.25)
            return


def _seconds(arguments: Sequence[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "opconform", *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
