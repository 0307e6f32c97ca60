"""How many held-out kernels, faulty and correct, are flagged by opconform and by the usual rules.

python -m benchmarks.formulas.detection [--formula NAME]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch

import opconform
from benchmarks.formulas.held_out import CASES
from benchmarks.formulas.held_out.case import Case, Kernel, Tensor

# Raises AssertionError to flag the kernel.
Rule = Callable[[Case, Kernel, tuple[Tensor, ...]], None]


def check_kernel(case: Case, kernel: Kernel, examples: tuple[Tensor, ...]) -> None:
    opconform.check_kernel(kernel, case.formula, *examples, axes=case.axes)


def assert_conforms(case: Case, kernel: Kernel, examples: tuple[Tensor, ...]) -> None:
    opconform.assert_conforms(case.formula, kernel(*examples), *examples)


def default_tolerances(case: Case, kernel: Kernel, examples: tuple[Tensor, ...]) -> None:
    torch.testing.assert_close(kernel(*examples), case.formula(*examples))


def loose_tolerances(case: Case, kernel: Kernel, examples: tuple[Tensor, ...]) -> None:
    torch.testing.assert_close(kernel(*examples), case.formula(*examples), rtol=1e-2, atol=1e-2)


def _outputs(result: Any) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def twice_eagers_error(case: Case, kernel: Kernel, examples: tuple[Tensor, ...]) -> None:
    # A formula widens with .float(), which would narrow float64.
    with mock.patch.object(torch.Tensor, "float", torch.Tensor.double):
        exact = case.formula(*(x.double() if x.is_floating_point() else x for x in examples))
    results = map(_outputs, (kernel(*examples), case.formula(*examples), exact))
    for actual, eager, true in zip(*results, strict=True):
        if not (actual - true).abs().max() <= 2 * (eager - true).abs().max():
            raise AssertionError("more than twice eager's error")


RULES: dict[str, Rule] = {
    "check_kernel": check_kernel,
    "assert_conforms on the examples": assert_conforms,
    "assert_close, default tolerances": default_tolerances,
    "assert_close, rtol=atol=1e-2": loose_tolerances,
    "more than twice eager's error": twice_eagers_error,
}


@dataclass(frozen=True)
class Verdict:
    flagged: bool
    refused: bool
    message: str
    seconds: float


@dataclass(frozen=True)
class Trial:
    name: str
    # Why the kernel is faulty. Empty for a correct one.
    reason: str
    verdicts: dict[str, Verdict]


def examples_of(case: Case) -> tuple[Tensor, ...]:
    torch.manual_seed(0)
    return case.examples()


def judge(rule: Rule, case: Case, kernel: Kernel) -> Verdict:
    examples, start = examples_of(case), time.perf_counter()
    flagged, refused, message = False, False, ""
    try:
        rule(case, kernel, examples)
    except AssertionError as error:
        flagged, message = True, str(error)
    except opconform.NotJudged as error:
        refused, message = True, str(error)
    return Verdict(flagged, refused, message, time.perf_counter() - start)


def trials_of(case: Case) -> list[Trial]:
    kernels = [(kernel.__name__, "", kernel) for kernel in case.correct]
    kernels += [(fault, reason, case.with_fault(fault)) for fault, reason in case.faults.items()]
    return [
        Trial(
            f"{case.name}: {name}",
            reason,
            {label: judge(rule, case, kernel) for label, rule in RULES.items()},
        )
        for name, reason, kernel in kernels
    ]


def _list(title: str, lines: list[str]) -> None:
    print(f"\n{title}: {len(lines)}")
    for line in lines:
        print("  " + line.replace("\n", "\n      "))


def report(trials: list[Trial]) -> None:
    faulty, correct = [t for t in trials if t.reason], [t for t in trials if not t.reason]
    print(f"{'Flagged by':34}{f'{len(faulty)} faulty':>12}{f'{len(correct)} correct':>12}")
    for label in RULES:
        counts = (sum(t.verdicts[label].flagged for t in group) for group in (faulty, correct))
        print(f"{label:34}" + "".join(f"{count:12}" for count in counts))

    ours = [(t, t.verdicts["check_kernel"]) for t in trials]
    passed = [t for t, v in ours if not v.flagged and not v.refused]
    _list("check_kernel's misses", [f"{t.name} ({t.reason})" for t in passed if t.reason])
    _list("False alarms", [f"{t.name}\n{v.message}" for t, v in ours if v.flagged and not t.reason])
    _list("Not judged", [f"{t.name}\n{v.message}" for t, v in ours if v.refused])
    slowest, verdict = max(ours, key=lambda pair: pair[1].seconds)
    print(f"\nLongest time: {verdict.seconds:.1f} s ({slowest.name})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formula", action="append", choices=[case.name for case in CASES])
    chosen = parser.parse_args().formula
    report([t for case in CASES if not chosen or case.name in chosen for t in trials_of(case)])


if __name__ == "__main__":
    main()
