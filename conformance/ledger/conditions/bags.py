"""Predicates and models for embedding_bag."""

from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from conformance.ledger.spans import Span
from conformance.ledger.summation import in_dtype
from reference.numerics import FORMATS, Answer, Array, Bounded, Precision
from reference.ops.embeddings.embedding_bag import bag_slots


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


def divides_bags_in_dtype(model: Model) -> Model:
    """Rounds a mean bag's sum, and its size, to the dtype before it divides them."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        (total,) = model.derive(replace(case, attrs={**case.attrs, "mode": "sum"}), p)
        sizes = _slots(case, case.attrs["padding_idx"]).sum(axis=1, keepdims=True)
        found = Span.of(total).rounded(p) / in_dtype(case.dtype, np.maximum(sizes, 1))
        return (found.rounded(p).answer(),)

    return replace(model, derive=derive)


def _present(seen: Observed) -> Array:
    return _slots(seen.case, None)


def _slots(case: Case, padding: int | None) -> Array:
    inputs, closed = case.inputs, case.attrs["include_last_offset"]
    indices, rows = np.asarray(inputs["indices"]), len(inputs["weight"])
    return bag_slots(indices, inputs.get("offsets"), closed, padding, rows)[1]
