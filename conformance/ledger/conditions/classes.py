"""Predicates and models for the losses over classes."""

from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from reference.numerics import FORMATS, Answer, Array, Bounded, Precision
from reference.numerics.factors import times

UNDIVIDED = "target term undivided"


def sum_over_classes_overflows(seen: Observed) -> Array | bool:
    """The losses of every class, over the whole batch if it is reduced, pass the dtype's largest."""
    case, shape = seen.case, seen.case.inputs["input"].shape
    reduction = "none" if case.attrs["reduction"] == "none" else "sum"
    attrs = {**case.attrs, "reduction": reduction, "label_smoothing": 1.0}
    (mean,) = replace(case, attrs=attrs).answers()
    classes = shape[min(len(shape) - 1, 1)]
    return isinstance(mean, Bounded) and Precision.of(case.dtype).overflows(mean.scale * classes)


def smooths_in_float32(model: Model) -> Model:
    """Works out `ε/C` and `1 − ε` in float32, and everything else in the dtype under test."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        (found,) = model.derive(case, p)
        assert isinstance(found, Bounded)
        share = case.attrs["label_smoothing"]
        roundings = 3 + (share / (1 - share) if share < 1 else 0)
        return (replace(found, bound=found.bound + roundings * FORMATS["float32"].u * found.scale),)

    return replace(model, derive=derive)


def target_term_undivided(model: Model) -> Model:
    """Takes the target's part of a mean's gradient as for a sum. Smoothing's part is divided."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        def part(reduction: str, smoothing: float) -> Bounded:
            attrs = {**case.attrs, "reduction": reduction, "label_smoothing": smoothing}
            (found,) = model.derive(replace(case, attrs=attrs), p)
            assert isinstance(found, Bounded)
            return found

        share, own = case.attrs["label_smoothing"], part("sum", 0.0)
        if not share:
            return (own,)
        rest = 1 - np.asarray(share, p.work)

        def mixed(even: Bounded) -> Bounded:
            scale = rest * own.scale + share * even.scale
            return Bounded(
                value=times(rest, own.value) + share * even.value,
                scale=scale,
                bound=own.bound + even.bound + p.error(4) * scale,
                indeterminate=own.indeterminate | even.indeterminate,
                overflows=own.overflows | even.overflows,
                alternatives=lambda: map(mixed, even.alternatives()),
            )

        return (mixed(part("mean", 1.0)),)

    return replace(model, derive=derive, faults=model.faults | {UNDIVIDED})


def loss_rounded_to_float32(model: Model) -> Model:
    """Rounds the fused op's summed loss to float32, and divides it there."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        loss, backprop = model.derive(case, p)
        assert isinstance(loss, Bounded)
        narrow, size = Precision.of("float32"), np.abs(loss.value)
        bound = loss.bound + narrow.error(3) * size + narrow.tiny
        overflows = loss.overflows | narrow.overflows(size * len(case.inputs["logits"]))
        return replace(loss, bound=bound, overflows=overflows), backprop

    return replace(model, derive=derive)
