"""Counts how often the judge flags a correct kernel, on the suite's own variants and cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.honest import KERNELS
from benchmarks.kernel import Kernel
from conformance import ops, plan
from conformance.case import Case
from conformance.inputs.strategies import stream
from conformance.judge import Truth, Verdict, judge
from conformance.outcome import Outcome
from conformance.program import Variant
from conformance.settings import Settings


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
    op_names: Sequence[str] = ops.NAMES,
    kernels: Sequence[Kernel] = KERNELS,
) -> Tally:
    """Shares `cases_per_op` among each op's variants, rounding up. Exhaustive cases come on top."""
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
    """Distinct cases from every variant of the default profile."""
    variants = plan.variants(ops.get(op_name), Settings(ops=(op_name,), backends=(), seed=seed))
    seen = set[str]()
    for variant in variants:
        for case in stream(variant, -(-count // len(variants)), seed):
            if (digest := case.digest()) not in seen:
                seen.add(digest)
                yield variant, case


def verdict(kernel: Kernel, variant: Variant, truth: Truth) -> Verdict:
    found = kernel.function(**variant.arguments(truth.case.arrays()))
    outputs = found if isinstance(found, tuple) else (found,)
    return judge(truth, Outcome(tuple(np.asarray(output) for output in outputs)))
