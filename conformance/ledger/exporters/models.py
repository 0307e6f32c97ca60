"""The faults that both ONNX exporters have."""

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model, formula, formula_of, further_error, real
from conformance.ledger.observed import Observed
from conformance.ledger.shared.norms import rescaled_variance, row_length
from reference.numerics import FORMATS, Array, Bounded, Precision
from reference.numerics.arithmetic import divide, multiply
from reference.numerics.tracked import Tracked, finite


@further_error
def root_is_rounded(case: Case, p: Precision, answer: Bounded) -> Array:
    """Takes a p-norm's root with 1/p rounded to the dtype, or for float64 to float32."""
    norm = np.abs(real(case, p) / answer.value)
    return max(p.u, FORMATS["float32"].u) * (1 + finite(np.abs(np.log(norm)))) * answer.scale


def too_few_for_the_correction(seen: Observed) -> bool:
    """A variance has fewer elements than its correction."""
    return row_length(seen.case) < seen.case.attrs["correction"]


@formula
def divides_by_a_negative_count(case: Case, p: Precision) -> Tracked:
    """Divides a variance by `n − correction` even where that is negative."""
    if row_length(case) >= case.attrs["correction"]:  # Another fault has changed the correction.
        return formula_of(case, p)
    if not row_length(case):
        zeros = Tracked.exact(p, 0 * formula_of(case, p).size)
        return divide(multiply(zeros, 0), -case.attrs["correction"])
    return rescaled_variance(case, p)


def source_is_larger(seen: Observed) -> bool:
    """src has another shape than index."""
    return seen.case.inputs["src"].shape != seen.case.inputs["index"].shape


def reads_the_source_flat(model: Model) -> Model:
    """Takes the first elements of src, as if it had the shape of index."""
    index, src = model.case.inputs["index"], model.case.inputs["src"]
    return model.with_inputs(src=src.ravel()[: index.size].reshape(index.shape))
