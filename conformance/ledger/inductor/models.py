"""The faults of torch.compile's own kernels."""

import numpy as np

from conformance.ledger.observed import Observed
from conformance.ledger.shared.norms import row_length
from reference.numerics import Array


def taps_outside_with_first_pixel_not_finite(seen: Observed) -> Array:
    """A tap of the point may lie outside the image, and the first pixel of its channel is not finite."""
    image, grid = (seen.input(name) for name in ("input", "grid"))
    sizes = np.array(image.shape[:1:-1])
    reach = 2 if seen.case.attrs["mode"] == "bicubic" else 1
    spans = sizes - 1 if seen.case.attrs["align_corners"] else sizes
    outside = (np.abs(grid) * spans / 2 >= (sizes + 1) / 2 - reach).any(-1)
    return np.expand_dims(outside, 1) & ~np.isfinite(image[:, :, *[slice(1)] * len(sizes)])


def reduces_one_element(seen: Observed) -> bool:
    """Each row of a variance has one element."""
    return row_length(seen.case) == 1
