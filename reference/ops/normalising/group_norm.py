from reference.numerics import Definition, Precision, domain, normalising
from reference.numerics.named import Values, read, wide
from reference.numerics.sums import along
from reference.numerics.tracked import Tracked
from reference.shared.norms import by_channel, normalised, per_channel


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
    x = read(wide(p), "input", input)
    count, channels, pixels = by_channel(x).shape
    divides = domain.whole("num_groups", num_groups) > 0 and channels % num_groups == 0
    domain.require(divides, f"num_groups must divide the {channels} channels")
    members = channels // num_groups
    groups = x.reshape(count, num_groups, members, pixels)
    statistics = [each[..., None] for each in normalising.moments(along(groups, (2, 3)))]
    w, b = (
        each and each.reshape(num_groups, members, 1)
        for each in per_channel(p, x, weight=weight, bias=bias)
    )
    return normalised(p, groups, statistics, eps, w, b).reshape(*x.shape)
