"""`python -m benchmarks.speed [PART...]`: how fast the suite is. Run it on an idle machine.

`model` needs polygraphy and transformers, and `default` Chromium.
"""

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
from conformance.files.report_folder import save
from conformance.ledger.matching import Ledger
from conformance.search.search import Search
from conformance.workers.pool import Pool
from reports.text import wording

_ROOT = Path(__file__).parents[1]
_KERNELS = str(_ROOT / "examples" / "my_kernels.py")
_OPCONFORM = (sys.executable, "-m", "opconform")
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

    for op in per_case.FUNCTIONS:
        found, loop = per_case.of_opconform(op), per_case.of_the_loop(op)
        yield (
            f"{op}: the loop {loop * 1e3:.2f} ms; opconform {found.each * 1e3:.2f} ms for each case, "
            f"ratio {found.each / loop:.2f}; {found.judged * 1e3:.2f} ms for each judged case, "
            f"ratio {found.judged / loop:.2f}"
        )


def startup() -> Iterator[str]:
    for word in ("--help", "list"):
        yield f"{word}: {statistics.median(_seconds([*_OPCONFORM, word]) for _ in range(5)):.2f} s"
    for op in ("sigmoid", "kl_div"):
        timings = [timed("--backend", _KERNELS, "--op", op) for _ in range(3)]
        yield f"{op} of a kernel module: {_told(sorted(timings, key=lambda t: t.seconds)[1])}"


def first() -> Iterator[str]:
    command = ["make", "--dry-run", "--old-file=env", "--no-print-directory", "first"]
    _, _, *options = subprocess.check_output(command, cwd=_ROOT, text=True).split()
    with tempfile.TemporaryDirectory() as empty:
        timing = timed(*options, OPCONFORM_CACHE=empty)
    known = {finding.entry for finding in timing.results.findings}
    yield f"make first, cold: {_told(timing)}; {len(known)} divergences shown"


def default() -> Iterator[str]:
    """The default profile from an empty cache, again from the cache that it leaves, and its report."""
    from benchmarks.opening import seconds_to_open

    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as out:
        cold = timed("-n", "2", size=proportional, OPCONFORM_CACHE=cache)
        yield f"cold, with shared pages counted once: {_told(cold)}"
        warm = timed("-n", "2", OPCONFORM_CACHE=cache)
        yield f"warm: {_told(warm)}"
        save(warm.results, out)
        page = Path(out, "index.html")
        yield f"the report, {page.stat().st_size / 1e6:.1f} MB, opens in {seconds_to_open(page):.2f} s"
        yield f"a link to an op's plots opens in {seconds_to_open(page, 'softmax'):.2f} s"


def model() -> Iterator[str]:
    """Polygraphy compares two runners, so it is given onnxruntime twice."""
    from benchmarks import layers

    with tempfile.TemporaryDirectory() as folder:
        file, inputs = layers.exported("minilm", Path(folder))
        theirs = [str(Path(sys.executable).with_name("polygraphy")), "run", file]
        theirs += ["--onnxrt", "--onnxrt", "--onnx-outputs", "mark", "all"]
        ours = [*_OPCONFORM, "check", file, inputs, "--out", str(Path(folder, "out"))]
        runs = [(_seconds(ours), _seconds(theirs)) for _ in range(3)]
    check, peer = map(statistics.median, zip(*runs, strict=True))
    yield f"MiniLM: check {check:.1f} s, Polygraphy {peer:.1f} s; ratio {check / peer:.2f}"


def quick() -> Iterator[str]:
    timed("--profile", "quick", "--examples", "1", "-n", "2")  # Fills the cache.
    yield f"quick profile: {_told(timed('--profile', 'quick', '-n', '2'))}"


def scaling() -> Iterator[str]:
    timed(*_SCALED, "--opset", "18", "--examples", "1")
    few, many = (timed(*_SCALED, "--opset", "18", "--examples", count) for count in ("200", "2000"))
    yield f"200 examples: {_told(few)}"
    yield f"2,000 examples: {_told(many)}"
    yield f"ten times the examples take {many.seconds / few.seconds:.1f} times as long"


def growth() -> Iterator[str]:
    from benchmarks import growth, layers

    tune_allocator()
    with Pool() as pool:
        search = Search(pool, Ledger.load())
        for op, axis, length in growth.AXES:
            found = growth.growth(search, op, axis, length)
            yield (
                f"{op}, {axis} from {length:,} to {10 * length:,}: {found.seconds:.1f} times the time "
                f"and {found.memory:.1f} times the memory; the bare call takes {found.bare:.1f} times"
            )
    with tempfile.TemporaryDirectory() as folder:
        for depth in (500, 5000):
            yield f"{2 * depth:,} layers: {measured(['check', layers.stack(depth, 32, Path(folder))])}"


PARTS: dict[str, Callable[[], Iterator[str]]] = {
    part.__name__.replace("_", "-"): part
    for part in (per_case, startup, first, quick, scaling, growth, model, default)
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


def _seconds(command: Sequence[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
