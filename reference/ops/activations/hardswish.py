from reference.numerics import Definition, Precision, Tracked
from reference.numerics.named import Values, or_not_finite, read
from reference.shared.activations import gated, ramp


@Definition
def hardswish(p: Precision, input: Values) -> Tracked:
    """`x·hardsigmoid(x)`.

    Domain: any input. At −inf, NaN conforms beside 0.

    Bound: that of `hardsigmoid`, and three roundings. The product may overflow before it is divided by
    6.
    """
    x = read(p, "input", input)
    found = gated(x, ramp(x))
    return or_not_finite(
        found.within(p.error(2) * found.size), (x.value > 0) & p.overflows(6 * x.value)
    )
