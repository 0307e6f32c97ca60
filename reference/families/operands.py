"""The two operands of an arithmetic op."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reference.bounds import Array, Precision, domain
from reference.tracked.arithmetic import add, divide, multiply
from reference.tracked.array import Tracked
from reference.tracked.named import Values, only_step, or_not_finite, picked, read
from reference.tracked.selections import stepped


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
    quotient = only_step(divide(a, b), a, b, where=b.value == 0)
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
