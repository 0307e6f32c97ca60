from reference.numerics import Definition, Precision, Tracked, domain, normalising
from reference.numerics.named import Values, read, wide
from reference.ops.normalising.batch_norm import batch_norm
from reference.shared.norms import by_channel, normalised, per_channel


@Definition
def instance_norm(
    p: Precision,
    input: Values,
    running_mean: Values | None = None,
    running_var: Values | None = None,
    weight: Values | None = None,
    bias: Values | None = None,
    *,
    use_input_stats: bool = True,
    eps: float = 1e-5,
) -> Tracked:
    """`layer_norm` over each channel of each image, or without `use_input_stats`, `batch_norm`. The
    running statistics are never updated.

    Domain: input is `(N, C, …)`, and the others are `(C,)`. With use_input_stats a channel has
    several pixels, and without, both running statistics are given.

    Bound: that of `layer_norm`.
    """
    if not domain.flag("use_input_stats", use_input_stats):
        return batch_norm.formula(p, input, running_mean, running_var, weight, bias, eps=eps)
    x = read(wide(p), "input", input)
    planes = by_channel(x, 3)
    domain.require(planes.shape[2] > 1, "input must have several pixels in a channel")
    w, b = per_channel(p, x, weight=weight, bias=bias)
    return normalised(p, planes, normalising.moments(planes), eps, w, b).result.reshape(*x.shape)
