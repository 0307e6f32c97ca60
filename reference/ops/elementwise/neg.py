from reference.numerics import Array, Definition, Precision, Tracked, Values, read


@Definition
def neg(p: Precision, input: Values) -> Tracked:
    """`−x`.

    Domain: any input.

    Bound: exact. The sign of a zero is not judged. Integers wrap around.
    """
    return -read(p, "input", input)


@neg.for_integers
def _(input: Array) -> Array:
    return -input
