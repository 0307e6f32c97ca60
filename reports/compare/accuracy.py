"""Whether errors inside the bound have grown from one run to another."""

from reports.compare.tolerances import percentile
from reports.format.results import Errors

_ROUNDING = 0.5  # ULP. Below this, an error says more about the input than about the kernel.
_LEAST_ELEMENTS = 200
_LEAST_SHARE = 0.08


def growth_on_the_same_inputs(old: Errors, new: Errors) -> str:
    """What grew, or nothing. There is no sampling noise here, so the worst error counts too."""
    for fraction in (0.5, 0.9, 0.99):
        if _ratio(old, new, fraction) >= 2.5:
            return _described(old, new, fraction)
    if new.worst_share >= 3 * max(old.worst_share, _LEAST_SHARE):
        return (
            f"the worst error went from {old.worst_share:.0%} to {new.worst_share:.0%} of the bound"
        )
    return ""


def growth_on_other_inputs(old: Errors, new: Errors) -> str:
    """The bulk of the errors must have moved, and a second measure must agree.

    Worst errors in ULP differ by orders of magnitude between seeds. So can percentiles, since one
    long input that cancels may hold most of a run's elements. The bound grows with cancellation,
    so such an input does not raise the share of it that is used.
    """
    if min(sum(errors.ulps.values()) for errors in (old, new)) < _LEAST_ELEMENTS:
        return ""
    moved = _ratio(old, new, 0.75) >= 2 and _ratio(old, new, 0.9) >= 2.5
    more_of_the_bound = new.worst_share >= 2 * max(old.worst_share, _LEAST_SHARE)
    past_the_spread = percentile(new, 0.9) > percentile(old, 0.99)
    past_the_worst = percentile(new, 0.9) > 2 * old.worst_ulp
    agreed = (more_of_the_bound and past_the_spread) or past_the_worst
    return _described(old, new, 0.9) if moved and agreed else ""


def _ratio(old: Errors, new: Errors, fraction: float) -> float:
    return percentile(new, fraction) / max(percentile(old, fraction), _ROUNDING)


def _described(old: Errors, new: Errors, fraction: float) -> str:
    before, after = percentile(old, fraction), percentile(new, fraction)
    return f"the {100 * fraction:.0f}th percentile of the error went from {before:.3g} to {after:.3g} ULP"
