from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision, domain
from reference.numerics.terms import total


@Definition
def global_avg_pool(p: Precision, input: ArrayLike) -> Bounded:
    """The mean over the last two axes, which are kept at size 1. The mean of nothing is NaN.

    Domain: a 3-D or 4-D input.

    Bound: S is the mean of the magnitudes. The terms are exact, so only the sum in any order and
    the three roundings of its division count. A kernel that divides first may lose an underflow of
    its accumulator in each term.

    Conventions: ONNX's GlobalAveragePool averages every axis after the second, so it reads a 3-D
    input as a batch of 1-D signals. PyTorch reads it as one image.
    """
    x = p.real("input", input)
    domain.has_rank("input", x, 3, 4)
    pixels = x.shape[-2] * x.shape[-1]
    return total(p, Bounded.exact(x, p.flush), (-2, -1), pixels, keepdims=True)
