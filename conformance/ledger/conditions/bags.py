"""Predicates for embedding_bag."""

from dataclasses import replace

import numpy as np

from conformance.ledger.observed import Observed
from reference.bounds import FORMATS, Array, Bounded
from reference.ops.embedding_bag import bag_slots


def empty_bag(seen: Observed) -> Array:
    """The output row belongs to a bag with no indices at all."""
    return _present(seen).sum(axis=1, keepdims=True) == 0


def no_bags(seen: Observed) -> bool:
    """The output has no rows."""
    return not len(_present(seen))


def one_bag_short(seen: Observed) -> bool:
    """The backend's output has one row fewer than there are bags."""
    return seen.actual is not None and seen.actual.shape[:1] == (len(_present(seen)) - 1,)


def bag_sum_overflows(seen: Observed) -> Array | bool:
    """The sum of the bag's magnitudes passes the dtype's largest number."""
    case = replace(seen.case, attrs={**seen.case.attrs, "mode": "sum"})
    (total,) = case.answers()
    return isinstance(total, Bounded) and total.scale > FORMATS[case.dtype].largest


def _present(seen: Observed) -> Array:
    inputs, closed = seen.case.inputs, seen.case.attrs["include_last_offset"]
    return bag_slots(np.asarray(inputs["indices"]), inputs.get("offsets"), closed, None, 0)[1]
