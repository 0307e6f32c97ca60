from collections.abc import Sequence

from reference.numerics import Array, Definition, Precision, Tracked, Values, domain, integers, read
from reference.numerics.long_sums import ANY_SCALE, LONG
from reference.numerics.sums import total
from reference.shared.rows import reduced


@Definition
def sum(
    p: Precision, input: Values, *, dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tracked:
    """The sum over the axes `dim`, or over all.

    Domain: any input. A sum of integers fits their dtype.

    Bound: a sum in any order, in float32 or wider, rounded once to the dtype. Integers are exact.
    A long sum that would be weak that way is held to the orders that do not look at the values.

    Conventions: integers keep their dtype, as in ONNX. PyTorch gives int64 unless `dtype` is named.
    """
    x = read(p, "input", input)

    def at(scales: Sequence[float]) -> Tracked:
        return reduced(lambda rows: total(rows, scales=scales), x, dim, keepdim)

    found = at(ANY_SCALE)
    if not x.is_exact or x.value.size <= LONG * found.value.size:
        return found
    # Only a step before or after it can give a kernel a reason to scale the terms.
    return found.but(stated=lambda: at([1]).bounded())


@sum.for_integers
def _(input: Array, *, dim: int | Sequence[int] | None, keepdim: bool) -> Array:
    axes, keep = domain.axes("dim", dim, input.ndim), domain.flag("keepdim", keepdim)
    return integers.in_range(lambda x: x.sum(axes, keepdims=keep), input)
