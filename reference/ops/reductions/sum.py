from collections.abc import Sequence

from reference.numerics import Array, Definition, Precision, Tracked, Values, domain, integers, read
from reference.numerics.sums import total
from reference.shared.rows import reduced


@Definition
def sum(
    p: Precision, input: Values, *, dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tracked:
    """The sum over the axes `dim`, or over all.

    Domain: any input. A sum of integers fits their dtype.

    Bound: a sum in any order, in float32 or wider, rounded once to the dtype. Integers are exact.

    Conventions: integers keep their dtype, as in ONNX. PyTorch gives int64 unless `dtype` is named.
    """
    return reduced(total, read(p, "input", input), dim, keepdim)


@sum.for_integers
def _(input: Array, *, dim: int | Sequence[int] | None, keepdim: bool) -> Array:
    axes, keep = domain.axes("dim", dim, input.ndim), domain.flag("keepdim", keepdim)
    return integers.in_range(lambda x: x.sum(axes, keepdims=keep), input)
