"""Makes a kernel's failing input smaller, and keeps it one that the kernel takes."""

import math
from collections.abc import Callable

from conformance.core.case import Case
from conformance.kernels.trials import Trials
from conformance.search.shrink import shrunk


def shrink(trials: Trials, case: Case, still_fails: Callable[[Case], bool]) -> None:
    """The last case on which `still_fails` holds is the smallest."""
    shrunk(case, trials.example.variant(), still_fails, math.inf)
