"""The two ends of a QDQ group, for models of what happens between them."""

from conformance.core.case import Case
from conformance.ledger.model import tracked
from reference.numerics import Precision, Tracked
from reference.patterns import qdq_pattern as pattern
from reference.shared.quantization import Dequantized


def given(case: Case, p: Precision) -> Dequantized:
    zero = pattern.ZEROS[case.attrs.get("codes", "int8")]
    return pattern.through_codes(tracked(case, p), pattern.STEP, zero)


def result(case: Case, x: Tracked) -> Tracked:
    inner = case.attrs["inner"]
    zero = pattern.result_zero(inner, case.attrs.get("codes", "int8"))
    return pattern.through_codes(x, pattern.result_step(inner), zero)
