from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.norms import by_group


@Definition
def group_norm(
    p: Precision,
    input: Values,
    weight: Values | None = None,
    bias: Values | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
) -> Tracked:
    """`layer_norm` over each of `num_groups` runs of channels of each image, with a weight and a
    bias for each channel.

    Domain: input is `(N, C, …)`, and num_groups divides C. weight and bias are `(C,)`.

    Bound: that of `layer_norm`.

    Conventions: ONNX's GroupNormalization has a weight for each group at opset 18, and for each
    channel from 21.
    """
    return by_group(p, input, weight, bias, num_groups, eps).result
