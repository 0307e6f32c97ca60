"""`python -m benchmarks.detection`: faults caught and false alarms, beside `assert_close`."""

import argparse
import statistics
import sys
from collections import Counter
from collections.abc import Mapping, Sequence

from benchmarks import baseline, false_alarms, faulty, honest, hunt
from benchmarks.kernel import Kernel
from conformance.ops import CATALOGUE

_QUICK_OPS = ("sigmoid", "l1_loss_grad", "global_avg_pool")
_CASES = 8_000  # For each of 30 ops and about five kernels, which makes over a million.
_QUICK_CASES = 300


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 1 if a fault escapes opconform, or if it flags a correct kernel."""
    options = _options(arguments)
    names = options.op or (_QUICK_OPS if options.quick else sorted({k.op for k in faulty.KERNELS}))
    ours: dict[Kernel, hunt.Catch | None] = {}
    theirs: dict[Kernel, int | None] = {}
    their_verdicts: dict[Kernel, list[bool]] = {}
    for name in dict.fromkeys(names):
        print(name, end=" ", file=sys.stderr, flush=True)
        rounds = hunt.rounds(name, options.seed)
        wrong = [kernel for kernel in faulty.KERNELS if kernel.op == name]
        ours |= {kernel: hunt.first_catch(kernel, rounds) for kernel in wrong}
        for kernel, failed in zip(wrong, baseline.verdicts(wrong, rounds, stop=True), strict=True):
            theirs[kernel] = len(failed) if failed[-1] else None
        right = [kernel for kernel in honest.KERNELS if kernel.op == name]
        their_verdicts |= zip(right, baseline.verdicts(right, rounds, stop=False), strict=True)
    print(file=sys.stderr)

    _print_catches("opconform", {k: catch.cases if catch else None for k, catch in ours.items()})
    _print_sizes({k: catch.finding.smallest.size for k, catch in ours.items() if catch})
    cases = options.cases or (_QUICK_CASES if options.quick else _CASES)
    tally = false_alarms.measure(cases, options.seed, names)
    _print_alarms(tally.alarms, tally.judged, len(their_verdicts))
    print(f"  distinct inputs for those results: {tally.inputs:,}")

    _print_catches("torch.testing.assert_close", theirs)
    alarms = {kernel.name: sum(failed) for kernel, failed in their_verdicts.items() if any(failed)}
    _print_alarms(alarms, sum(map(len, their_verdicts.values())), len(their_verdicts))
    return int(not all(ours.values()) or bool(tally.alarms))


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.detection", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, help=f"inputs for each op's false alarms ({_CASES})")
    parser.add_argument(
        "--op", action="append", choices=CATALOGUE.ops, metavar="OP", help="repeatable"
    )
    parser.add_argument("--quick", action="store_true", help="three ops, and few cases")
    options = parser.parse_args(arguments)
    if options.seed < 0 or (options.cases is not None and options.cases < 1):
        parser.error("--seed takes a whole number from 0 up, and --cases one from 1 up")
    return options


def _print_catches(title: str, cases: Mapping[Kernel, int | None]) -> None:
    caught = {kernel: count for kernel, count in cases.items() if count}
    print(f"{title}\n  faults caught: {len(caught)} of {len(cases)}")
    kinds = Counter(kernel.kind for kernel in caught)
    for kind, total in sorted(Counter(kernel.kind for kernel in cases).items()):
        print(f"    {kind}: {kinds[kind]} of {total}")
    for kernel in (kernel for kernel in cases if kernel not in caught):
        print(f"    escaped: {kernel.name}")
    if caught:
        print(f"  cases to the first catch: median {statistics.median(caught.values()):g}")


def _print_sizes(sizes: Mapping[Kernel, int]) -> None:
    others = {kernel: size for kernel, size in sizes.items() if kernel.kind != faulty.base.LENGTH}
    for title, found in (("all faults", sizes), ("but for faults of length", others)):
        if found:
            largest = max(found, key=found.__getitem__)
            print(
                f"  elements in the shrunk input, {title}: median "
                f"{statistics.median(found.values()):g}, largest {found[largest]:,} ({largest.name})"
            )


def _print_alarms(alarms: Mapping[str, int], results: int, kernels: int) -> None:
    print(
        f"  false alarms: {sum(alarms.values()):,} in {results:,} results, "
        f"on {len(alarms)} of {kernels} correct kernels"
    )
    for name, count in alarms.items():
        print(f"    flagged: {name} ({count:,})")


if __name__ == "__main__":
    sys.exit(main())
