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
    return _best(ordered(p, input).value, p.flush, k, dim, largest, sorted)


@topk.for_integers
def _(input: Array, *, k: int, dim: int, largest: bool, sorted: bool) -> tuple[Discrete, Discrete]:
    return _best(input, 0, k, dim, largest, sorted)


def _best(
    x: Array, flush: float, k: int, dim: int, largest: bool, sorted: bool
) -> tuple[Discrete, Discrete]:
    axis, rows = domain.axis("dim", dim, x.ndim), np.atleast_1d(x)
    domain.require(
        0 <= domain.whole("k", k) <= rows.shape[axis],
        f"k must lie in [0, {rows.shape[axis]}], not {k}",
    )
    falling = np.negative if x.dtype.kind == "f" else np.invert  # The lowest integer has no −x.
    key = falling if domain.flag("largest", largest) else np.positive
    in_order = domain.flag("sorted", sorted)
    order = np.take(np.argsort(key(rows), axis, kind="stable"), np.arange(k), axis)
    best, shape = np.take_along_axis(rows, order, axis), order.shape if x.ndim or not k else ()

    def at(places: Array) -> Array:
        return np.take_along_axis(rows, np.atleast_1d(places), axis)

    def of_values(values: Array) -> str | None:
        if values.shape != shape:
            return f"shape {values.shape} instead of {shape}"
        keys = key(np.atleast_1d(values))
        if not np.array_equal(np.sort(keys, axis), key(best)):
            return f"these are not the {k} {'largest' if largest else 'smallest'}"
        return "they are not in order" if in_order and not np.array_equal(keys, key(best)) else None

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
        same = (held == values) | (bool(flush) and np.abs(held - values) < 2 * flush)
        return None if same.all() else "a place does not hold the value beside it"

    return Discrete(best.reshape(shape), of_values), Discrete(
        order.reshape(shape), of_places, mismatch=mismatch
    )
