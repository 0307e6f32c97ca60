"""Predicates for pooling."""

from conformance.ledger.observed import Observed


def one_mean_for_each_row(seen: Observed) -> bool:
    """The backend's output has the input's shape, with only the last axis pooled."""
    rows = seen.case.inputs["input"].shape[:-1]
    return seen.actual is not None and seen.actual.shape == (*rows, 1)
