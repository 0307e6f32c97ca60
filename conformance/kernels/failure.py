"""Shrinks the input on which a kernel is wrong, and explains it."""

import contextlib

import numpy as np

from conformance.core.case import Case
from conformance.kernels import nonfinite
from conformance.kernels.circumstances import circumstances
from conformance.kernels.domain import are_defined
from conformance.kernels.replay_code import replay_lines
from conformance.kernels.shrinking import shrink
from conformance.kernels.trials import Trial, Trials
from conformance.kernels.watching import OUT_OF_BOUNDS, OVERWRITTEN
from conformance.kernels.wording import explanation
from conformance.search.judged import JudgedCase

_SHRINKING_WORK = 30_000_000  # A few seconds.
_SHRINKING_TRIALS = 24  # However dear they are, so that a large input is cut down too.
_NOT_IN_A_RESULT = ("exception", OUT_OF_BOUNDS, OVERWRITTEN)
_NUMERIC = {"value", "inaccurate"}


class _Stop(Exception):
    pass


def message(trials: Trials, first: Trial, origin: str) -> str:
    trials.repeats = None
    least = _smallest(trials, first) if _can_shrink(trials, first) else first
    if first.call == "other contents":
        origin = f"other values in the tensors of {origin}"
    causes = list(circumstances(trials, least))
    lines = [
        f"{trials.name} does not conform to {trials.formula.name} in {trials.example.dtype}",
        f"The smallest input found: {_shapes(least.case)}",
        *(f"  {line}" for line in (*explanation(_judged(least))[1:], *causes)),
        f"First seen on {origin}",
    ]
    if least is not first:
        lines[-1] += f": {_shapes(first.case)}"
        lines.append(f"  {explanation(_judged(first))[1]}")
    lines += _on_special_values(trials, least)
    # A result alone shows neither an exception, nor what became of the memory, nor a second call.
    outcome = _judged(least).outcome
    by_result = not (
        trials.written or outcome.changed or outcome.fault in _NOT_IN_A_RESULT or causes
    )
    return "\n".join([*lines, *replay_lines(trials, least.case, by_result)])


def _can_shrink(trials: Trials, first: Trial) -> bool:
    """Only what a single call shows."""
    is_single = first.call in ("first", "other contents")
    return is_single and not trials.watcher.is_lost and _judged(first).outcome.fault != OVERWRITTEN


def _on_special_values(trials: Trials, trial: Trial) -> list[str]:
    if trials.options.finite or trial.case is trials.example:
        return []
    is_special = nonfinite.holds(trials.generated(trial.case), np.nan, np.inf, -np.inf)
    return ["If the kernel takes finite values only, say so with finite=True."] * is_special


def _smallest(trials: Trials, first: Trial) -> Trial:
    symptom, least = _judged(first).parts[0][0].symptom, first
    alike = _NUMERIC if symptom in _NUMERIC else {symptom}
    undefined = not are_defined(_judged(first).truth.answers, first.case.inputs.values())
    limit, count = trials.work + _SHRINKING_WORK, 0

    def still_fails(case: Case) -> bool:
        nonlocal least, count
        if (count := count + 1) > _SHRINKING_TRIALS and trials.work > limit:
            raise _Stop
        trial = trials.run(case, even_undefined=undefined)
        if trials.watcher.is_lost:
            least = trial
            raise _Stop
        if trial.judged and any(found.symptom in alike for found, _ in trial.judged.parts):
            least = trial
        return least is trial

    with contextlib.suppress(_Stop):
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
