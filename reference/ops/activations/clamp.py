import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, Values, domain, integers, read
from reference.shared.activations import clipped, or_as_it_is


@Definition
def clamp(
    p: Precision, input: Values, *, min: float | None = None, max: float | None = None
) -> Tracked:
    """x, raised to `min` and then lowered to `max`. So max wins where it is the smaller. NaN
    propagates.

    Domain: any input, and at least one limit. The limits of integers lie in their dtype.

    Bound: exact, but that a limit is rounded to the dtype.
    """
    x = read(p, "input", input)
    domain.require(min is not None or max is not None, "min or max must be given")
    limits = (v if v is None else domain.number(k, v) for k, v in (("min", min), ("max", max)))
    return or_as_it_is(clipped(x, *limits), x)


@clamp.for_integers
def _(input: Array, *, min: float | None, max: float | None) -> Array:
    domain.require(min is not None or max is not None, "min or max must be given")
    x = input if min is None else np.maximum(input, integers.constant("min", min, input))
    return x if max is None else np.minimum(x, integers.constant("max", max, input))
