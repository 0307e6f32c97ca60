from reference.numerics import Definition, Precision, domain
from reference.numerics.named import Values, read
from reference.numerics.selections import maximum, minimum
from reference.numerics.tracked import Tracked
from reference.shared.activations import or_as_it_is


@Definition
def clamp(
    p: Precision, input: Values, *, min: float | None = None, max: float | None = None
) -> Tracked:
    """x, raised to `min` and then lowered to `max`. So max wins where it is the smaller. NaN
    propagates.

    Domain: any input, and at least one limit.

    Bound: exact, but that a limit is rounded to the dtype.
    """
    found = x = read(p, "input", input)
    domain.require(min is not None or max is not None, "min or max must be given")
    found = found if min is None else maximum(found, domain.number("min", min))
    found = found if max is None else minimum(found, domain.number("max", max))
    return or_as_it_is(found, x)
