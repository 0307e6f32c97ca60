"""Why rounding a tensor loses as much as it does."""

import numpy as np

from conformance.model.comparing.in_reals import Rounding
from reference.numerics import Array

_MASKED = -1e4
_OUTLYING = 5  # Times as large as the median channel.
_FEW = 0.05


@np.errstate(all="ignore")
def cause_of(true: Array, stored: Array, rounding: Rounding | None) -> tuple[str, str]:
    """With the figures that show it. A weight has no `rounding`."""
    finite = np.isfinite(true)
    true, stored = (
        np.where(finite, true, 0).astype(float),
        np.where(finite, stored, 0).astype(float),
    )
    largest = np.abs(true).max(initial=0)
    if not np.isfinite(stored).all():
        return "overflow", f"its values reach {largest:.3g}"
    squares = np.square((stored - true) / (largest or 1))
    low, high = rounding.limits if rounding and rounding.limits else (stored.min(), stored.max())
    inside = (low <= true) & (true <= high)
    step = (
        rounding.step
        if rounding and rounding.step
        else 2 * np.abs(stored - true).max(where=inside, initial=0)
    )
    cut = (true < low - step) | (true > high + step)
    if squares.sum(where=cut) > squares.sum() / 2:
        return "clipped range", (
            f"{_percent(cut.mean())} of its values are cut: they run from {true.min():.3g} to "
            f"{true.max():.3g}, and its codes from {low:.3g} to {high:.3g}"
        )
    usual = np.abs(true[(true != 0) & (true > _MASKED)])
    typical = f"its step is {step:.3g}, where half of its values are below {np.median(usual) if usual.size else 0:.3g}"
    if low <= _MASKED and step > usual.max(initial=0) and true.max() < -_MASKED:
        return "a mask's constant", f"its range reaches {low:.3g}, so {typical}"
    if outlier := _outlier(true, stored):
        return "an outlier channel", f"{outlier}, so {typical}"
    wide = f". Its range reaches {max(-low, high):.3g}, and these values only {largest:.3g}"
    return "too coarse a step", typical + wide * bool(max(-low, high) > 4 * largest)


def _outlier(true: Array, stored: Array) -> str:
    """One that has a scale of its own costs the others nothing."""
    for axis in dict.fromkeys([true.ndim - 1, 1, 0] if true.ndim > 1 else [0][: true.ndim]):
        rows, errors = (
            np.moveaxis(a, axis, 0).reshape(true.shape[axis], -1) for a in (true, stored - true)
        )
        sizes = np.abs(rows).max(1)
        large, median = (
            sizes > sizes.max() / 2,
            np.median(sizes[sizes > 0]) if sizes.any() else np.inf,
        )
        if (
            len(rows) < 4
            or rows.shape[1] < 2
            or sizes.max() < _OUTLYING * median
            or large.sum() > max(_FEW * len(rows), 1)
        ):
            continue
        own, others = (
            np.linalg.norm(errors[some]) / np.linalg.norm(rows[some]) for some in (large, ~large)
        )
        if others > 2 * own:
            return f"channel {sizes.argmax()} of axis {axis} reaches {sizes.max():.3g}, and the median one {median:.3g}"
    return ""


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"
