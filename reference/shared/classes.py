"""Pieces that the losses over classes share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, Precision, domain
from reference.numerics.factors import times
from reference.numerics.terms import total


@dataclass(frozen=True)
class ClassBatch:
    """Checked inputs, with the classes of `x` on its last axis. An ignored `target` reads 0."""

    x: Array
    target: Array
    kept: Array
    weight: Array

    @staticmethod
    def of(
        p: Precision,
        input: ArrayLike,
        target: ArrayLike,
        weight: ArrayLike | None,
        ignore_index: int,
    ) -> "ClassBatch":
        x, t = p.real("input", input), domain.integers("target", target)
        domain.require(x.ndim > 0, "input must have an axis of classes")
        x = np.moveaxis(x, min(x.ndim - 1, 1), -1)
        classes = x.shape[-1]
        domain.require(classes > 0, "input must have at least one class")
        domain.has_shape("target", t, x.shape[:-1])
        kept = np.asarray(t != domain.whole("ignore_index", ignore_index))
        t = np.where(kept, t, 0)
        in_range = ((t >= 0) & (t < classes)).all()
        domain.require(in_range, f"target must lie in [0, {classes}) or equal ignore_index")
        w = np.ones(classes, p.work) if weight is None else p.real("weight", weight)
        domain.has_shape("weight", w, (classes,))
        domain.require(np.isfinite(w).all(), "weight must be finite")
        return ClassBatch(x, t, kept, w)

    @property
    def target_weight(self) -> Array:
        return np.where(self.kept, self.weight[self.target], 0)

    def at_target(self, terms: Bounded) -> Bounded:
        """Each position's term for its own class."""

        def picked(field: Array) -> Array:
            return np.take_along_axis(field, self.target[..., None], -1)[..., 0]

        return rearranged(terms, picked)


def rearranged(terms: Bounded, move: Callable[[Array], Array]) -> Bounded:
    """`terms` with the same elements of every field picked or moved."""
    fields = terms.value, terms.scale, terms.bound, terms.indeterminate, terms.overflows
    value, scale, bound, indeterminate, overflows = map(move, np.broadcast_arrays(*fields))
    return Bounded(value, scale, bound, indeterminate, overflows)


def surprise(p: Precision, weight: Array, log_p: Bounded) -> Bounded:
    """`−weight·log_p`, in one rounding. A zero weight removes an infinite logarithm."""
    size = np.abs(weight)
    scale = size * log_p.scale
    return Bounded(
        value=-times(weight, log_p.value),
        scale=scale,
        bound=size * log_p.bound + p.error(1) * scale + p.tiny + p.flush * (size + log_p.scale),
        indeterminate=log_p.indeterminate | (np.isinf(log_p.value) & (size <= p.flush)),
        overflows=log_p.overflows | p.overflows(scale),
    )


def only(kept: Array, terms: Bounded) -> Bounded:
    """Exactly 0 at the ignored positions, whatever their inputs hold."""
    return Bounded(
        value=np.where(kept, terms.value, 0),
        scale=np.where(kept, terms.scale, 0),
        bound=np.where(kept, terms.bound, 0),
        indeterminate=kept & terms.indeterminate,
        overflows=kept & terms.overflows,
    )


def reduced_by_weight(p: Precision, batch: ClassBatch, terms: Bounded, reduction: str) -> Bounded:
    """The kept terms under PyTorch's `reduction`, whose mean divides by the targets' weights."""
    terms = only(batch.kept, terms)
    if reduction != "mean":
        return terms if reduction == "none" else total(p, terms)
    return weighted_mean(p, terms, batch.target_weight)


def weighted_mean(p: Precision, terms: Bounded, weights: Array) -> Bounded:
    """The sum of terms that are already weighted, over that of their weights."""
    divisor = weights.sum()
    mean = total(p, terms, divisor=np.abs(divisor))
    return with_divisor_error(p, weights, replace(mean, value=np.copysign(1, divisor) * mean.value))


def with_divisor_error(p: Precision, weights: Array, quotient: Bounded) -> Bounded:
    """Adds what the sum of the weights may lose to a `quotient` by its true value.

    A quotient by 0 is NaN. Where the sum may cancel to nothing or overflow, any result conforms.
    """
    size = np.abs(weights)
    divisor = total(p, Bounded(weights, size, np.where(size < p.flush, size, 0)))
    exact, empty = np.abs(divisor.value), bool(divisor.value == 0)
    lost = bool(divisor.scale > 0) and bool((divisor.bound >= exact) | divisor.overflows)
    share = 0 if empty or lost else divisor.bound / (exact - divisor.bound)
    found = replace(
        quotient,
        bound=np.where(lost, np.inf, quotient.bound + share * (quotient.scale + quotient.bound)),
        overflows=quotient.overflows | lost | p.overflows(1 / exact),
    )
    if not empty:
        return found
    ieee = replace(found, value=np.where(lost, 0, found.value), overflows=True)
    return replace(
        found,
        value=np.full_like(found.value, np.nan),
        alternatives=lambda: [ieee],
        leeway="the weights sum to 0",
    )
