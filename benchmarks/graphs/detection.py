"""Which faulty rewrites the generated graphs catch, and whether they accuse an honest one.

python -m benchmarks.graphs.detection [--graphs N] [--seed N] [--only NAME ...]
"""

import argparse
import functools
import sys
from collections.abc import Iterator, Sequence

from benchmarks.graphs.faults import FAULTS
from benchmarks.graphs.faults.fault import Fault
from benchmarks.graphs.honest import PASSES, Pass
from benchmarks.graphs.in_process import examiner_of
from conformance.backends.onnx.ort import newest_opset
from conformance.core.opsets import OLDEST
from conformance.graphs import pursuit
from conformance.graphs.causes import Examiner
from conformance.graphs.onnx.generating import generated, plain_chain
from conformance.graphs.trials import Expectation, Trial, Wanted

HONEST = {f"{each.name}, careful": each.careful for each in FAULTS} | PASSES
_JOB, _DEFAULT_PROFILE = 500, 600
_WAYS = ("with pursuit", "graphs alone", "plain chains")


@functools.cache
def wanted() -> Wanted:
    return Wanted(range(OLDEST, newest_opset() + 1))


def first_catch(fault: Fault, graphs: Sequence[Expectation]) -> int | None:
    """How many graphs it takes."""
    trials = map(examiner_of(fault.faulty).tried, graphs)
    return next((k for k, each in enumerate(trials, 1) if _convicts(each, fault)), None)


def is_caught_in_pursuit(fault: Fault, graphs: Sequence[Expectation]) -> bool:
    jobs = (tuple(graphs[at : at + _JOB]) for at in range(0, len(graphs), _JOB))
    return any(_is_caught_near(fault, job) for job in jobs)


def alarms(transform: Pass, graphs: Sequence[Expectation]) -> tuple[list[Trial], int]:
    """Also how many graphs the pass changed. Those of the first job are pursued, and count too."""
    changed = set()

    def counted(model: bytes) -> bytes:
        if (found := transform(model)) != model:
            changed.add(model)
        return found

    examiner = examiner_of(counted)
    trials = [*map(examiner.tried, graphs)]
    trials += _pursued(examiner, trials[:_JOB])
    return [each for each in trials if each.symptom], len(changed)


def _convicts(trial: Trial, fault: Fault) -> bool:
    return bool(trial.symptom) and examiner_of(fault.careful).tried(trial.expectation).conforms


@functools.cache
def _is_caught_near(fault: Fault, job: tuple[Expectation, ...]) -> bool:
    examiner = examiner_of(fault.faulty)
    return any(_convicts(each, fault) for each in _pursued(examiner, [*map(examiner.tried, job)]))


def _pursued(examiner: Examiner, job: Sequence[Trial]) -> Iterator[Trial]:
    chosen = pursuit.most_promising([*filter(pursuit.is_promising, job)], len(job))
    for trial, change in chosen.items():
        yield from (each.trial for each in pursuit.causes_near(trial, change, examiner, wanted()))


def _print_catches(
    faults: Sequence[Fault], graphs: Sequence[Expectation], chains: Sequence[Expectation]
) -> None:
    runs = sorted({min(_DEFAULT_PROFILE, len(graphs)), len(graphs)})
    print(f"{'graphs to the first catch':48}", *(f"{way:>14}" for way in _WAYS))
    rows = []
    for fault in faults:
        alone = first_catch(fault, graphs)
        sooner = (run for run in runs if not alone or run < alone)
        pursued = next((run for run in sooner if is_caught_in_pursuit(fault, graphs[:run])), alone)
        rows.append(row := (pursued, alone, first_catch(fault, chains)))
        print(f"{fault.name:48}", *(f"{each or '-':>14}" for each in row), flush=True)
    for run in runs:
        counts = (sum(0 < (row[at] or 0) <= run for row in rows) for at in range(len(_WAYS)))
        print(f"{f'of {len(rows)}, caught in {run:,} graphs':48}", *(f"{n:14}" for n in counts))


def _print_alarms(names: Sequence[str], graphs: Sequence[Expectation]) -> int:
    print(f"\n{'honest rewrite':56} {'changed':>8} {'alarms':>8}")
    all_changed = all_alarms = 0
    for name in names:
        found, changed = alarms(HONEST[name], graphs)
        all_changed, all_alarms = all_changed + changed, all_alarms + len(found)
        print(f"{name:56} {changed:8,} {len(found):8,}", flush=True)
        for trial in found[:1]:
            print(f"    {trial.symptom}:", "; ".join(map(str, trial.case.nodes)))
    print(f"{f'all {len(names)}':56} {all_changed:8,} {all_alarms:8,}")
    return all_alarms


def main(arguments: Sequence[str] | None = None) -> int:
    """The status is 1 if an honest rewrite is accused."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--graphs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    names = [*(each.name for each in FAULTS), *PASSES]
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME")
    options = parser.parse_args(arguments)
    if options.graphs < 1:
        parser.error("--graphs must be at least 1")
    graphs, chains = (
        [make(options.seed, number, wanted()) for number in range(options.graphs)]
        for make in (generated, plain_chain)
    )
    _print_catches([each for each in FAULTS if each.name in options.only], graphs, chains)
    honest = [name for name in HONEST if name.partition(",")[0] in options.only]
    return int(_print_alarms(honest, graphs) > 0)


if __name__ == "__main__":
    sys.exit(main())
