"""Why rounding a tensor loses as much as it does."""

from collections.abc import Sequence

import numpy as np

from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.in_reals import Rounding
from conformance.model.comparing.losses import MASKED, relative_error
from conformance.model.comparing.pair import Pair
from conformance.model.comparing.undoing import as_stored
from reference.numerics import FORMATS, Array

COARSE = "too coarse a step"
_OUTLYING = 5  # Times as large as the median channel.
_FEW = 0.05  # Of the channels.


def of_worst(alignment: Alignment, names: Sequence[str]) -> tuple[str, str, str]:
    """The tensor of these that loses most, as the original calls it, with the cause and its figures."""
    if not names:
        return "", "", ""
    pair = alignment.pair
    own = (_loose_weight_in(pair, each) or each for each in names)
    name = max(own, key=lambda each: relative_error(*_after_and_before(alignment, each)))
    sources = (each.name for each in pair.restored.sources.get(name, ()))
    shown = next(iter([*alignment.matches(name), *sources]), name).partition("#")[0]
    stored, true = _after_and_before(alignment, name)
    rounding = pair.converted.roundings.get(name)
    format = rounding.format if rounding else pair.converted.coarse.get(name, "")
    return shown, *_cause(true, stored, format, rounding)


def _loose_weight_in(pair: Pair, name: str) -> str:
    """The one that this constant is made of, if any."""
    graph = pair.converted.graph
    if name not in graph.writers or pair.converted.is_varying(name):
        return name if name in pair.restored.loose else ""
    taken = (_loose_weight_in(pair, each) for each in graph.reads[graph.writers[name]])
    return next(filter(None, taken), "")


def _after_and_before(alignment: Alignment, name: str) -> tuple[Array, Array]:
    """What a loose weight was made of is not known, so it is taken to be half a step off."""
    true = alignment.value(name)
    if name in alignment.pair.restored.loose:
        return true + alignment.pair.converted.coarse_weight(name).step / 2, true
    return as_stored(alignment, name), true


@np.errstate(all="ignore")
def _cause(true: Array, stored: Array, format: str, rounding: Rounding | None) -> tuple[str, str]:
    true, stored = (np.where(np.isfinite(true), each, 0).astype(float) for each in (true, stored))
    largest, errors = np.abs(true).max(initial=0), np.abs(stored - true)
    if not np.isfinite(stored).all():
        return "overflow", f"its values reach {largest:.3g}"
    if format.startswith("float16") and 0 < largest < FORMATS["float16"].smallest_normal:
        return "underflow", f"its values reach only {largest:.3g}"
    low, high = rounding.limits if rounding and rounding.limits else (stored.min(), stored.max())
    step = 2 * errors.max(where=(low <= true) & (true <= high), initial=0)
    step = rounding.step if rounding and rounding.step else step
    cut, squares = (true < low - step) | (true > high + step), np.square(errors / (largest or 1))
    if "float16" in format:  # Its largest values have its largest steps.
        cut &= errors > FORMATS["bfloat16"].u * np.abs(true)
    if squares.sum(where=cut) > squares.sum() / 2:
        return "clipped range", (
            f"{np.count_nonzero(cut):,} of its {true.size:,} values are cut: they run from "
            f"{true.min():.3g} to {true.max():.3g}, and its codes from {low:.3g} to {high:.3g}"
        )
    usual = np.abs(true[(true != 0) & (true > MASKED / 2)])
    typical = np.median(usual) if usual.size else 0
    coarse = f"its step is {step:.3g}, where half of its values are below {typical:.3g}"
    if true.min() <= MASKED * 0.99 and step > usual.max(initial=0):
        return "a mask's constant", f"its range reaches {true.min():.3g}, so {coarse}"
    if outlier := _outlier(true, errors):
        return "an outlier channel", f"{outlier}, so {coarse}"
    if (reach := max(-low, high)) > 4 * largest:
        return COARSE, f"its range reaches {reach:.3g} and its values {largest:.3g}, so {coarse}"
    return COARSE, coarse


def _outlier(true: Array, errors: Array) -> str:
    """One that has a scale of its own costs the others nothing."""
    for axis in dict.fromkeys([true.ndim - 1, 1, 0] if true.ndim > 1 and true.any() else ()):
        rows, own = (np.moveaxis(a, axis, 0).reshape(true.shape[axis], -1) for a in (true, errors))
        sizes = np.abs(rows).max(1)
        large, median = sizes > sizes.max() / 2, np.median(sizes[sizes > 0])
        if sizes.max() < _OUTLYING * median or large.sum() > max(_FEW * len(rows), 2):
            continue
        its, others = (np.linalg.norm(own[at]) / np.linalg.norm(rows[at]) for at in (large, ~large))
        if others > 2 * its:
            return (
                f"channel {sizes.argmax()} of axis {axis} reaches {sizes.max():.3g}, "
                f"and the median one {median:.3g}"
            )
    return ""
