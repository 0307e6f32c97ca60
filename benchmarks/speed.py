"""`python -m benchmarks.speed [PART...]`: how fast the suite is. Run it on an idle machine."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.timing import Size, Timing, measured, proportional, resident
from conformance.core.allocator import tune_allocator
from conformance.ledger.matching import Ledger
from conformance.search.search import Search
from conformance.workers.pool import Pool
from reports.text import wording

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
        yield f"{op} of a kernel module: {_told(sorted(timings, key=lambda t: t.seconds)[1])}"


def cold() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as empty:
        yield f"default profile, cold: {_told(timed('-n', '2', OPCONFORM_CACHE=empty))}"


def warm() -> Iterator[str]:
    # A proportional size is slow to read, so it is read only while a core is spare.
    two, one = timed("-n", "2"), timed("-n", "1", size=proportional)
    yield f"default profile, -n 2: {_told(two)}"
    yield f"default profile, -n 1, with shared pages counted once: {_told(one)}"
    yield f"-n 2 is {one.seconds / two.seconds:.2f} times as fast"


def quick() -> Iterator[str]:
    timed("--profile", "quick", "--examples", "1", "-n", "2")  # Fills the cache.
    yield f"quick profile: {_told(timed('--profile', 'quick', '-n', '2'))}"


def scaling() -> Iterator[str]:
    timed(*_SCALED, "--opset", "18", "--examples", "1")
    few, many = (timed(*_SCALED, "--opset", "18", "--examples", count) for count in ("200", "2000"))
    yield f"200 examples: {_told(few)}"
    yield f"2,000 examples: {_told(many)}"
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


def timed(*options: str, size: Size = resident, **variables: str) -> Timing:
    return measured(["run", *options], size, **variables)


def _told(timing: Timing) -> str:
    results = timing.results
    building = f"building took {results.run.build_seconds:.0f} s"
    return f"{timing}; {wording.case_counts(results)}; {building}; {wording.headline(results)}"


def _seconds(arguments: Sequence[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "opconform", *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
