"""The conditions of the faults in onnxruntime's attention."""

from numpy.typing import ArrayLike

from conformance.ledger.observed import Observed
from reference.numerics import FORMATS


def mask_is_the_lowest(seen: Observed) -> ArrayLike:
    """No number in the query's row of the mask is above the dtype's lowest."""
    if "attn_mask" not in seen.case.inputs:
        return False
    return (seen.input("attn_mask") <= -FORMATS[seen.case.dtype].largest).all(-1, keepdims=True)
