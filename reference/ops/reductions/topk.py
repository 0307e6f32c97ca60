from collections.abc import Sequence

import numpy as np

from reference.numerics import Array, Definition, Discrete, Precision, Values, domain
from reference.shared.rows import ordered


@Definition
def topk(
    p: Precision, input: Values, *, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Discrete, Discrete]:
    """The k largest or smallest elements along `dim`, and their places as int64.

    Domain: no NaN, and k is at most the length of that axis.

    Bound: exact. Any of equal elements may be taken, in any order, and without `sorted` the order
    is free. Each place must hold the value that stands beside it.
    """
    x = ordered(p, input).value
    axis, rows = domain.axis("dim", dim, x.ndim), np.atleast_1d(x)
    domain.require(
        0 <= domain.whole("k", k) <= rows.shape[axis],
        f"k must lie in [0, {rows.shape[axis]}], not {k}",
    )
    sign, in_order = -1 if domain.flag("largest", largest) else 1, domain.flag("sorted", sorted)
    order = np.take(np.argsort(sign * rows, axis, kind="stable"), np.arange(k), axis)
    best, shape = np.take_along_axis(rows, order, axis), order.shape if x.ndim or not k else ()

    def at(places: Array) -> Array:
        return np.take_along_axis(rows, np.atleast_1d(places), axis)

    def of_values(values: Array) -> str | None:
        if values.shape != shape:
            return f"shape {values.shape} instead of {shape}"
        keys = sign * np.atleast_1d(values)
        if not np.array_equal(np.sort(keys, axis), sign * best):
            return f"these are not the {k} {'largest' if largest else 'smallest'}"
        return (
            "they are not in order" if in_order and not np.array_equal(keys, sign * best) else None
        )

    def of_places(places: Array) -> str | None:
        if places.shape != shape:
            return f"shape {places.shape} instead of {shape}"
        if ((places < 0) | (places >= rows.shape[axis])).any():
            return "a place lies outside the axis"
        if (np.diff(np.sort(np.atleast_1d(places), axis), axis=axis) == 0).any():
            return "a place is taken twice"
        return of_values(at(places).reshape(shape))

    @np.errstate(invalid="ignore")
    def mismatch(outputs: Sequence[Array]) -> str | None:
        held, values = at(outputs[1]), np.atleast_1d(outputs[0])
        same = (held == values) | (np.abs(held - values) < 2 * p.flush)
        return None if same.all() else "a place does not hold the value beside it"

    return Discrete(best.reshape(shape), of_values), Discrete(
        order.reshape(shape), of_places, mismatch=mismatch
    )
