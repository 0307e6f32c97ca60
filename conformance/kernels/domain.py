"""Where a formula can be held against a result."""

from collections.abc import Iterable

import numpy as np

from conformance.core.dtypes import is_float, widened
from reference.numerics import Answer, Array, Bounded


def are_defined(answers: Iterable[Answer], inputs: Iterable[Array]) -> bool:
    """An infinite result counts only as a mask that the formula writes."""
    masked = any(is_float(a.dtype) and np.isinf(widened(a)).any() for a in inputs)
    for answer in answers:
        odd = ~np.isfinite(answer.value) if masked else np.isnan(answer.value)
        if odd.any() or (isinstance(answer, Bounded) and np.any(answer.overflows)):
            return False
    return True
