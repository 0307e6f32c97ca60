from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.shared.pooling import global_mean


@Definition
def global_avg_pool(p: Precision, input: Values) -> Tracked:
    """The mean over the last two axes, which are kept at size 1. The mean of nothing is NaN.

    Domain: a 3-D or 4-D input.

    Bound: that of `mean`. Where the number of pixels is a power of two and every partial sum is
    exact, only the result's own rounding counts.

    Conventions: ONNX's GlobalAveragePool averages every axis after the second, so it reads a 3-D
    input as a batch of 1-D signals. PyTorch reads it as one image.
    """
    x = read(p, "input", input)
    domain.has_rank("input", x, 3, 4)
    return global_mean(x, 2)
