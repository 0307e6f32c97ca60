import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, Values, read
from reference.numerics.selections import maximum
from reference.shared.activations import or_let_through


@Definition
def relu(p: Precision, input: Values) -> Tracked:
    """`max(x, 0)`. NaN propagates.

    Domain: any input.

    Bound: exact. The sign of a zero is not judged. A comparison may read a negative subnormal as
    zero, and so let it through.
    """
    x = read(p, "input", input)
    return or_let_through(maximum(x, 0), x)


@relu.for_integers
def _(input: Array) -> Array:
    return np.maximum(input, 0)
