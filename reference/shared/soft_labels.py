"""Cross entropy against class probabilities, and its gradient. Each step may be rounded to the dtype."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Precision, Tracked, domain, normalising
from reference.numerics.arithmetic import add, cast, divide, multiply, subtract
from reference.numerics.functions import exp
from reference.numerics.named import narrowed, or_not_finite, picked, read, unknown, wide
from reference.numerics.sums import along, total


def are_given(input: ArrayLike, target: ArrayLike) -> bool:
    return np.ndim(input) == np.ndim(target) > 0


@dataclass(frozen=True)
class SoftLabels:
    """With the classes on the last axis. `shares` are the smoothed and weighted probabilities."""

    log_p: Tracked
    shares: Tracked
    axis: int
    reach: float  # The largest weight.

    @staticmethod
    def of(
        p: Precision,
        input: ArrayLike,
        target: ArrayLike,
        weight: ArrayLike | None,
        ignore_index: int,
        smoothing: float,
    ) -> "SoftLabels":
        x, t = read(p, "input", input), read(p, "target", target)
        axis = min(len(x.shape) - 1, 1)
        domain.has_shape("target", t, x.shape)
        domain.require(classes := x.shape[axis], "input must have at least one class")
        domain.require(np.isfinite(t.value).all(), "target must be finite")
        domain.require(
            domain.whole("ignore_index", ignore_index) < 0,
            "ignore_index does not go with probabilities",
        )
        shares, reach = along(t, (axis,)), 1.0
        if smoothing:
            kept, even = (
                Tracked.constant(p, each)
                for each in (1 - p.work(smoothing), p.work(smoothing) / classes)
            )
            shares = add(multiply(shares, kept.within(p.u_acc * smoothing)), even)
        if weight is not None:
            w = read(p, "weight", weight)
            domain.has_shape("weight", w, (classes,))
            domain.require(np.isfinite(w.value).all(), "weight must be finite")
            reach = w.size.max()
            shares = multiply(shares, w).within(np.minimum(w.size, p.tiny) + p.tiny * w.size)
        log_p = normalising.log_softmax(cast(along(x, (axis,)), wide(p)), kept=p.u)
        return SoftLabels(narrowed(log_p, p), shares, axis, reach)

    @property
    def positions(self) -> int:
        return math.prod(self.log_p.shape[:-1])

    def loss(self, reduction: str) -> Tracked:
        """A masked class of probability 0 adds nothing, and its product is NaN."""
        absent = np.isneginf(self.log_p.value) & (self.shares.value == 0)
        terms = -multiply(picked(~absent, self.log_p, 0), self.shares)
        terms = terms.within(3 * terms.p.u * terms.size)  # The factors may meet in another order.
        if reduction == "none":
            return or_not_finite(total(terms), absent.any(-1))
        found = total(
            terms.reshape(terms.value.size), self.positions if reduction == "mean" else None
        )
        return or_not_finite(found, absent.any())

    def gradient(self, g: Tracked, reduction: str) -> Tracked:
        domain.has_shape("grad_output", g, self.log_p.shape[:-1] if reduction == "none" else ())
        g = divide(g, self.positions) if reduction == "mean" and self.positions else g
        weighted = multiply(self.shares, g[..., None])
        found = subtract(multiply(exp(self.log_p), total(weighted)[..., None]), weighted)
        # g may meet the weights before the probabilities do, or come last.
        found = unknown(found, ~(np.abs(g.value) * self.reach < g.p.storage.largest)[..., None])
        mass = self.shares.size.sum(-1, keepdims=True)
        found = or_not_finite(found, mass >= g.p.storage.largest)
        return found.moved(lambda array: np.moveaxis(array, -1, self.axis))
