"""Shrinks the input on which a kernel is wrong, and explains it."""

import contextlib

from conformance.core.case import Case
from conformance.kernels.domain import are_defined
from conformance.kernels.replay_code import replay_lines
from conformance.kernels.shrinking import shrink
from conformance.kernels.trials import Trial, Trials
from conformance.kernels.wording import explanation
from conformance.search.judged import JudgedCase

_SHRINKING_WORK = 30_000_000  # A few seconds.
_SHRINKING_TRIALS = 24  # However dear they are, so that a large input is cut down too.
_NUMERIC = {"value", "inaccurate"}


class _OutOfWork(Exception):
    pass


def message(trials: Trials, first: Trial, origin: str) -> str:
    least = _smallest(trials, first)
    lines = [
        f"{trials.name} does not conform to {trials.formula.name} in {trials.example.dtype}",
        f"The smallest input found: {_shapes(least.case)}",
        *(f"  {line}" for line in explanation(_judged(least))[1:]),
        f"First seen on {origin}",
    ]
    if least is not first:
        lines[-1] += f": {_shapes(first.case)}"
        lines.append(f"  {explanation(_judged(first))[1]}")
    # A result alone shows neither an exception nor what became of the arguments.
    outcome = _judged(least).outcome
    by_result = not (trials.written or outcome.changed or outcome.fault == "exception")
    return "\n".join([*lines, *replay_lines(trials, least.case, by_result)])


def _smallest(trials: Trials, first: Trial) -> Trial:
    symptom, least = _judged(first).parts[0][0].symptom, first
    alike = _NUMERIC if symptom in _NUMERIC else {symptom}
    undefined = not are_defined(_judged(first).truth.answers, first.case.inputs.values())
    limit, count = trials.work + _SHRINKING_WORK, 0

    def still_fails(case: Case) -> bool:
        nonlocal least, count
        if (count := count + 1) > _SHRINKING_TRIALS and trials.work > limit:
            raise _OutOfWork
        trial = trials.run(case, even_undefined=undefined)
        if trial.judged and any(found.symptom in alike for found, _ in trial.judged.parts):
            least = trial
        return least is trial

    with contextlib.suppress(_OutOfWork):
        shrink(trials, first.case, still_fails)
    return least


def _judged(trial: Trial) -> JudgedCase:
    assert trial.judged
    return trial.judged


def _shapes(case: Case) -> str:
    layouts = {name: f" ({layout})" for name, layout in case.layouts.items()}
    return ", ".join(
        f"{name} {list(a.shape)}{layouts.get(name, '')}" for name, a in case.inputs.items()
    )
