"""What OpenVINO's low-precision transformations make of QDQ groups."""

import math

from conformance.core.case import Case
from conformance.ledger.model import formula
from conformance.ledger.shared.qdq import given, result
from reference.numerics import Precision, Tracked
from reference.patterns.qdq_pattern import LIMITS, STEP
from reference.shared.activations import clipped


@formula
def clips_the_codes(case: Case, p: Precision) -> Tracked:
    low, high = math.ceil(LIMITS[0] / STEP), math.floor(LIMITS[1] / STEP)
    return result(case, clipped(given(case, p), low * float(STEP), high * float(STEP)))
