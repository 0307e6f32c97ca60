"""How many held-out kernels, faulty and correct, are flagged by opconform and by the usual rules.

python -m benchmarks.formulas.detection [--set basic|gpu] [--formula NAME]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

import torch

import opconform
from benchmarks.formulas import held_out, held_out_gpu
from benchmarks.formulas.held_out.case import Case, Kernel, Tensor

SETS = {"basic": held_out.CASES, "gpu": held_out_gpu.CASES}

# Raises AssertionError to flag the kernel.
Rule = Callable[[Case, Kernel], None]


def examples_of(case: Case) -> tuple[Tensor, ...]:
    torch.manual_seed(0)
    return case.examples()


def _cotangent(result: Tensor) -> Tensor:
    """Random, and the same in every float type. A loss gets 1, as from `loss.backward()`."""
    values = torch.randn(result.shape, generator=torch.Generator().manual_seed(result.numel()))
    return values.bfloat16().to(result.dtype) if result.ndim else torch.ones_like(result)


def observe(function: Kernel, arguments: tuple[Tensor, ...]) -> list[Tensor]:
    """The results, the arguments after the call, and the gradients of those that require one."""
    result = function(*arguments)
    results = result if isinstance(result, tuple) else (result,)
    seen = [*results, *arguments]
    if leaves := [x for x in arguments if x.requires_grad]:
        seen += torch.autograd.grad(results, leaves, [_cotangent(y) for y in results])
    # assert_close has no tolerances for float8.
    return [x.float() if x.is_floating_point() and x.itemsize == 1 else x.detach() for x in seen]


def check_kernel(case: Case, kernel: Kernel) -> None:
    opconform.check_kernel(kernel, case.formula, *examples_of(case), axes=case.axes, **case.options)


def assert_conforms(case: Case, kernel: Kernel) -> None:
    opconform.assert_conforms(case.formula, kernel(*examples_of(case)), *examples_of(case))


def assert_close(case: Case, kernel: Kernel, **tolerances: Any) -> None:
    actual, expected = (observe(f, examples_of(case)) for f in (kernel, case.formula))
    torch.testing.assert_close(actual, expected, **tolerances)


def in_float64(formula: Kernel, arguments: tuple[Tensor, ...]) -> list[Tensor]:
    wide = tuple(x.double() if x.is_floating_point() else x for x in arguments)
    # A formula widens with .float(), which would narrow float64.
    with mock.patch.object(torch.Tensor, "float", torch.Tensor.double):
        return observe(formula, wide)


def twice_eagers_error(case: Case, kernel: Kernel) -> None:
    results = (observe(f, examples_of(case)) for f in (kernel, case.formula))
    exact = in_float64(case.formula, examples_of(case))
    for actual, eager, true in zip(*results, exact, strict=True):
        errors = [(x.double() - true.double()).abs().max() for x in (actual, eager)]
        if not errors[0] <= 2 * errors[1]:
            raise AssertionError("more than twice eager's error")


RULES: dict[str, Rule] = {
    "check_kernel": check_kernel,
    "assert_conforms on the examples": assert_conforms,
    "assert_close, default tolerances": assert_close,
    "assert_close, rtol=atol=1e-2": partial(assert_close, rtol=1e-2, atol=1e-2),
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


def judge(rule: Rule, case: Case, kernel: Kernel) -> Verdict:
    start = time.perf_counter()
    flagged, refused, message = False, False, ""
    try:
        rule(case, kernel)
    except AssertionError as error:
        flagged, message = True, str(error)
    except opconform.NotJudged as error:
        refused, message = True, str(error)
    except ValueError as error:
        refused, message = True, f"The call was rejected: {error}"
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
    parser.add_argument("--set", choices=SETS, default="basic")
    parser.add_argument("--formula", action="append")
    options = parser.parse_args()
    cases = {case.name: case for case in SETS[options.set]}
    if unknown := set(options.formula or ()) - set(cases):
        parser.error(f"no formula {', '.join(sorted(unknown))}: choose from {', '.join(cases)}")
    trials = []
    for name in options.formula or cases:
        for trial in trials_of(cases[name]):
            marks = (
                "F" if v.flagged else "?" if v.refused else "." for v in trial.verdicts.values()
            )
            print("".join(marks), trial.name, flush=True)
            trials.append(trial)
    print("\nAbove, a column for each rule: F flagged, . passed, ? not judged.\n")
    report(trials)


if __name__ == "__main__":
    main()
