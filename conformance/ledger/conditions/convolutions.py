"""Predicates for convolutions."""

import numpy as np

from conformance.core.dtypes import widened
from conformance.ledger.observed import Observed


def odd_channel_is_not_finite(seen: Observed) -> bool:
    """A group has an odd number of input channels, and its first or its last holds inf or NaN."""
    x, weight = widened(seen.case.inputs["input"]), seen.case.inputs["weight"]
    channels = np.moveaxis(x, 1 - weight.ndim, 0)
    size = len(channels) // seen.case.attrs["groups"]
    ends = (channels[::size], channels[size - 1 :: size])
    return bool(size % 2) and not np.isfinite(ends).all()
