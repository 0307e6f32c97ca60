from reference.numerics import Definition, Precision, Tracked, domain
from reference.numerics.named import Values, read, wide
from reference.shared.norms import by_channel, normalised, per_channel


@Definition
def batch_norm(
    p: Precision,
    input: Values,
    running_mean: Values,
    running_var: Values,
    weight: Values | None = None,
    bias: Values | None = None,
    *,
    eps: float = 1e-5,
) -> Tracked:
    """`(x − running_mean)/√(running_var + eps)·weight + bias`, for each channel, as at inference.

    Domain: input is `(N, C, …)`, and the others are `(C,)`. Neither running_var nor eps is
    negative.

    Bound: the steps are in float32 or wider. They may be folded into one product and one sum, which
    adds a few roundings of `|x| + |running_mean|`.
    """
    x = read(wide(p), "input", input)
    planes = by_channel(x)
    variance, mean, w, b = per_channel(
        p, x, running_var=running_var, running_mean=running_mean, weight=weight, bias=bias
    )
    if not (variance and mean):
        raise ValueError("running_mean and running_var must be given")
    domain.require(not (variance.value < 0).any(), "running_var must not be negative")
    return normalised(p, planes, (variance, mean), eps, w, b).result.reshape(*x.shape)
