from numpy.typing import ArrayLike

from reference.numerics import Definition, Precision, Tracked, Values, domain, read


@Definition
def embedding(
    p: Precision, input: ArrayLike, weight: Values, *, padding_idx: int | None = None
) -> Tracked:
    """The rows of `weight` that input names. `padding_idx` matters to the gradient alone, so its
    row is returned as it stands.

    Domain: weight is 2-D, and input and padding_idx name its rows.

    Bound: exact.
    """
    table, named = read(p, "weight", weight), domain.integers("input", input)
    domain.has_rank("weight", table, 2)
    rows = table.shape[0]
    domain.require(((named >= 0) & (named < rows)).all(), "input must name rows of weight")
    if padding_idx is not None:
        domain.require(
            -rows <= domain.whole("padding_idx", padding_idx) < rows,
            "padding_idx must name a row of weight",
        )
    return table[named]
