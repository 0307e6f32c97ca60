"""The three answers. `opconform` turns them into exceptions, since only it may name its own."""

from dataclasses import dataclass

import numpy as np

from conformance.judging.judge import Truth
from conformance.kernels.wording import explanation
from conformance.search.describing import weakness
from conformance.search.judged import JudgedCase
from reference.numerics import Bounded

_HALF_WOULD_PASS = "the bound is too wide on this input: half the true result would pass too"


@dataclass(frozen=True)
class Conclusion:
    """What is `wrong`, or else what is `unchecked`. With neither, all was checked and is right."""

    wrong: str = ""
    unchecked: str = ""


def reply_on(judged: JudgedCase) -> Conclusion:
    if judged.parts:
        return Conclusion(wrong="\n  ".join(explanation(judged)))
    case, why = judged.truth.case, too_wide(judged.truth)
    return Conclusion(unchecked=why and f"{case.op.name} in {case.dtype}: {why}")


def too_wide(truth: Truth) -> str:
    """Why a result that conforms may yet be plainly wrong; empty if it may not."""
    # One input may be all the evidence here, so more is asked of it than of a run's cases.
    if truth.admits(1 / 2):
        return weakness(truth) if truth.is_weak else _HALF_WOULD_PASS
    if any(isinstance(each, Bounded) and _is_open(each) for each in truth.answers):
        return "most of its whole numbers depend on rounding, so that 0 or any neighbour would pass"
    return ""


def _is_open(answer: Bounded) -> bool:
    """Only a formula's answers name their dtype. The catalogue's codes have bounds of their own."""
    if not answer.dtype or answer.value.dtype.kind == "f":
        return False
    wide = answer.bound >= np.maximum(np.abs(answer.value), 1)
    return bool(2 * np.count_nonzero(wide) > answer.value.size)
