"""What onnxsim's passes forget to check."""

import numpy as np

from conformance.core.dtypes import widened
from conformance.ledger.patterns import Match


def keeps_axes_unlike(match: Match, tensor: str, other: str, source: str) -> bool:
    """Its reduction keeps its axes where the other tensor has lost some of `source`'s, or the reverse."""
    keeps = bool(match.node(tensor).attrs.get("keepdims", 1))
    return keeps != (match[other].ndim == match[source].ndim)


def product_leaves_the_normal_range(match: Match, tensor: str, other: str) -> bool:
    """Of two elements that are not 0. The pass takes only float32 and float64."""
    limits = np.finfo(match[tensor].dtype)
    a, b = (np.abs(widened(match[each]).astype(np.float64)) for each in (tensor, other))
    is_outside = (a * b > float(limits.max)) | (a * b < float(limits.tiny))
    return bool(np.any(is_outside & (a > 0) & (b > 0)))


def asks_for_axes_beyond_the_rank(match: Match, tensor: str, other: str) -> bool:
    """Its Shape has a start or an end outside the other tensor's axes, which ONNX clamps."""
    attrs = match.node(tensor).attrs
    return any(abs(attrs.get(name, 0)) > match[other].ndim for name in ("start", "end"))
