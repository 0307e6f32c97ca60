from collections.abc import Sequence

from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.norms import by_layer


@Definition
def layer_norm(
    p: Precision,
    input: Values,
    weight: Values | None = None,
    bias: Values | None = None,
    *,
    normalized_shape: int | Sequence[int],
    eps: float = 1e-5,
) -> Tracked:
    """`(x − mean)/√(variance + eps)·weight + bias`, over the last axes. The variance is the biased
    one.

    Domain: input ends in `normalized_shape`, which is the shape of weight and bias. eps is not
    negative.

    Bound: the steps are in float32 or wider, with the variance of `var`. The last may be folded
    into one product and one sum, which adds a few roundings of `|x| + |mean|`. Where the squared
    deviations add up past the range, any result conforms. Where only the square of the row's span
    overflows, the variance may be inf: the bias alone conforms too, and so does anything as near.
    """
    return by_layer(p, input, weight, bias, normalized_shape, eps).result
