import numpy as np

from reference.numerics import (
    Array,
    Definition,
    Precision,
    Tracked,
    Values,
    domain,
    integers,
    products,
    read,
)


@Definition
def matmul(p: Precision, input: Values, other: Values) -> Tracked:
    """The matrix product of the last two axes, with the others broadcast. A 1-D input is a row, and
    a 1-D other a column.

    Domain: neither is 0-d, and their inner sizes agree. A product of integers fits their dtype.

    Bound: each product and each addition is rounded in float32 or wider, in any order, and the sum
    once to the dtype. Integers are exact.
    """
    a, b = read(p, "input", input), read(p, "other", other)
    batch = _batch(a.shape, b.shape)
    left, right = a if a.shape[1:] else a[None], b if b.shape[1:] else b[:, None]
    return products.matmul(left, right).reshape(*batch, *a.shape[-2:-1], *b.shape[1:][-1:])


@matmul.for_integers
def _(input: Array, other: Array) -> Array:
    integers.alike(input, other)
    _batch(input.shape, other.shape)
    return integers.in_range(np.matmul, input, other)


def _batch(left: tuple[int, ...], right: tuple[int, ...]) -> tuple[int, ...]:
    domain.require(left and right, "input and other must have an axis")
    rows = right[-2:][0]
    domain.require(left[-1] == rows, f"other must have {left[-1]} rows, not {rows}")
    return domain.common_shape("other", right[:-2], left[:-2])
