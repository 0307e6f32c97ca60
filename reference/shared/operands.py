"""The two operands of an arithmetic op."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reference.numerics import Array, Precision, Tracked, domain
from reference.numerics.arithmetic import add, divide, multiply, subtract
from reference.numerics.named import Values, certain, only_step, or_not_finite, picked, read
from reference.numerics.selections import stepped


def operands(
    p: Precision, input: Values, other: Values, name: str = "other"
) -> tuple[Tracked, Tracked]:
    a, b = read(p, "input", input), read(p, name, other)
    domain.common_shape(name, b.shape, a.shape)
    return a, b


def with_multiple(a: Tracked, b: Tracked, alpha: float) -> Tracked:
    if domain.number("alpha", alpha) == 1:
        return only_step(add(a, b), a, b)
    return add(a, multiply(b, alpha))


def whole_quotient(a: Tracked, b: Tracked, step: Callable[[Array], Array]) -> Tracked:
    """A division that leaves nothing over must come out exactly."""
    quotient = certain(divide(a, b), a, b, where=b.value == 0)
    found = stepped(step, quotient.within(a.p.u * quotient.size))
    if (
        step is np.floor
    ):  # Python and PyTorch take the remainder off first, which shows at infinities.
        found = or_not_finite(found, np.isinf(a.value))
        below = np.isinf(b.value) & np.isfinite(a.value) & (a.value * b.value < 0)
        found = picked(~below, found, Tracked.exact(a.p, -1).within(1))
    if not (a.is_exact and b.is_exact):
        return found
    even = (
        (np.fmod(a.value, b.value) == 0) & a.p.storage.holds(found.size) & np.isfinite(found.likely)
    )
    return replace(
        found, radius=np.where(even, 0, found.radius), likely=np.where(even, 0, found.likely)
    )


def left_over(a: Tracked, b: Tracked, floored: bool) -> Tracked:
    """What a division leaves, with the sign of b if it is `floored`, and else with that of a."""
    toward_zero = np.asarray(np.fmod(a.value, b.value))
    value = np.asarray(np.remainder(a.value, b.value)) if floored else toward_zero
    if not (a.is_exact and b.is_exact):
        return _left_by_inexact(a, b, np.floor if floored else np.trunc).but(value=value)
    # Any format that holds the operands holds what `fmod` leaves. Only adding b to that rounds.
    found, p = Tracked(value, a.p), a.p
    error = np.where(np.abs(value - toward_zero) > 0, 2 * p.u * found.size, 0)
    error = error + np.where(found.size < p.flush, found.size, 0)
    return found.within(error) if error.any() else found


def _left_by_inexact(a: Tracked, b: Tracked, step: Callable[[Array], Array]) -> Tracked:
    """One rounding of an operand moves the result as far as one of the product does."""
    found = subtract(a, multiply(whole_quotient(a, b, step), b)).but(addends=None)
    endless = np.isinf(b.value) & np.isfinite(a.value)
    return or_not_finite(picked(~endless, found, a), endless)
