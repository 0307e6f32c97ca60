from collections.abc import Sequence

from reference.numerics import Array, Definition, Precision, Tracked, Values, domain
from reference.numerics.selections import largest
from reference.shared.activations import or_as_it_is
from reference.shared.rows import filled_axes, not_empty, ordered, reduced


@Definition
def amax(
    p: Precision, input: Values, *, dim: int | Sequence[int] = (), keepdim: bool = False
) -> Tracked:
    """The largest element over the axes `dim`, or over all.

    Domain: no NaN, and those axes are not empty.

    Bound: exact.
    """
    found = reduced(lambda rows: largest(not_empty(rows), -1), ordered(p, input), dim, keepdim)
    return or_as_it_is(found, found)


@amax.for_integers
def _(input: Array, *, dim: int | Sequence[int], keepdim: bool) -> Array:
    return input.max(filled_axes(input, dim), keepdims=domain.flag("keepdim", keepdim))
