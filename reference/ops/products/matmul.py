from reference.numerics import Definition, Precision, Tracked, Values, domain, products, read


@Definition
def matmul(p: Precision, input: Values, other: Values) -> Tracked:
    """The matrix product of the last two axes, with the others broadcast. A 1-D input is a row, and
    a 1-D other a column.

    Domain: neither is 0-d, and their inner sizes agree.

    Bound: each product and each addition is rounded in float32 or wider, in any order, and the sum
    once to the dtype.
    """
    a, b = read(p, "input", input), read(p, "other", other)
    domain.require(a.shape and b.shape, "input and other must have an axis")
    left, right = a if a.shape[1:] else a[None], b if b.shape[1:] else b[:, None]
    agree = left.shape[-1] == right.shape[-2]
    domain.require(agree, f"other must have {left.shape[-1]} rows, not {right.shape[-2]}")
    batch = domain.common_shape("other", right.shape[:-2], left.shape[:-2])
    return products.matmul(left, right).reshape(*batch, *a.shape[-2:-1], *b.shape[1:][-1:])
