from reference.numerics import Definition, Precision, Tracked, Values, read


@Definition
def neg(p: Precision, input: Values) -> Tracked:
    """`−x`.

    Domain: any input.

    Bound: exact. The sign of a zero is not judged.
    """
    return -read(p, "input", input)
