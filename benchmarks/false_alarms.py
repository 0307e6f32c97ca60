"""Counts how often the judge flags a correct kernel, on the suite's own variants and cases:
python -m benchmarks.false_alarms
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from benchmarks import hunt
from benchmarks.honest import KERNELS
from benchmarks.kernel import Kernel
from conformance.core.case import Case
from conformance.core.outcome import Outcome
from conformance.core.variant import Variant
from conformance.judging.judge import Truth, Verdict, judge
from conformance.ops import CATALOGUE
from conformance.planning import items


@dataclass(frozen=True)
class Tally:
    """`inputs` counts distinct inputs, and `judged` the kernels' results on them. A pass on a weak
    case is not among those, though an alarm there is. `alarms` names only the flagged kernels.
    """

    inputs: int
    judged: int
    alarms: dict[str, int]


def measure(
    cases_per_op: int,
    seed: int,
    op_names: Sequence[str] = tuple(CATALOGUE.ops),
    kernels: Sequence[Kernel] = KERNELS,
) -> Tally:
    """Shares `cases_per_op` among each op's jobs, rounding up. Exhaustive cases come on top."""
    inputs, judged, alarms = 0, 0, dict[str, int]()
    for name in op_names:
        own = [kernel for kernel in kernels if kernel.op == name]
        for variant, case in cases(name, cases_per_op, seed):
            truth = Truth.of(case)
            inputs += 1
            for kernel in own:
                flagged = bool(verdict(kernel, variant, truth).divergences)
                judged += flagged or not truth.is_weak
                if flagged:
                    alarms[kernel.name] = alarms.get(kernel.name, 0) + 1
    return Tally(inputs, judged, alarms)


def cases(op_name: str, count: int, seed: int) -> Iterator[tuple[Variant, Case]]:
    """Distinct cases from every job that the default profile gives a kernel module."""
    jobs = [round.job for round in hunt.rounds(op_name, seed)]
    seen = set[str]()
    for job in jobs:
        for case in items.cases_of(replace(job, examples=-(-count // len(jobs))), seed):
            if (digest := case.digest()) not in seen:
                seen.add(digest)
                yield job.variant, case


def verdict(kernel: Kernel, variant: Variant, truth: Truth) -> Verdict:
    return judge(
        truth, Outcome(tuple(hunt.runner(kernel, variant.keywords)(truth.case.operands.arrays())))
    )


def main() -> int:
    """Of every op for which a correct kernel is written. Exits with 1 if one is flagged."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000, help="inputs for each op")
    parser.add_argument("--seed", type=int, default=0)
    given, names = parser.parse_args(), sorted({kernel.op for kernel in KERNELS})
    tally = measure(given.cases, given.seed, names)
    print(f"{len(KERNELS)} kernels of {len(names)} ops: {', '.join(names)}")
    for name, count in tally.alarms.items():
        print(f"{name}: {count}")
    alarms = sum(tally.alarms.values())
    print(f"{alarms} false alarms in {tally.judged:,} results, on {tally.inputs:,} inputs.")
    return int(alarms > 0)


if __name__ == "__main__":
    raise SystemExit(main())
