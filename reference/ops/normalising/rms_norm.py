from collections.abc import Sequence

import numpy as np

from reference.numerics import Definition, Precision, Tracked
from reference.numerics.arithmetic import multiply
from reference.numerics.named import Values, narrowed, read, wide
from reference.shared.norms import inverse_root_mean_square, last_axes, parameter


@Definition
def rms_norm(
    p: Precision,
    input: Values,
    weight: Values | None = None,
    *,
    normalized_shape: int | Sequence[int],
    eps: float | None = None,
) -> Tracked:
    """`x/√(mean(x²) + eps)·weight`, over the last axes. Without an eps, it is float64's machine
    epsilon for a float64 input, and float32's for any other.

    Domain: that of `layer_norm`.

    Bound: the steps are in float32 or wider, but the quotient may be rounded to the dtype before it
    is weighted. Where the squares overflow, any result conforms.

    Conventions: ONNX's RMSNormalization has an epsilon of 1e-5 by default.
    """
    x = read(wide(p), "input", input)
    rows, shape = last_axes(x, normalized_shape)
    if eps is None:
        double = (
            input.p.storage.digits > 24
            if isinstance(input, Tracked)
            else np.asarray(input).itemsize > 4
        )
        eps = 2.0 ** (-52 if double else -23)
    found = multiply(rows, inverse_root_mean_square(rows, eps))
    if w := parameter(p, "weight", weight, shape):
        found = multiply(
            found.within(p.u * found.size + np.minimum(found.size, p.tiny)),
            w.reshape(rows.shape[1]),
        )
    return narrowed(found, p).reshape(*x.shape)
