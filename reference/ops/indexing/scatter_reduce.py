from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Definition, Precision, domain, sums
from reference.numerics.named import Values, picked, read
from reference.numerics.selections import largest
from reference.numerics.sums import total
from reference.numerics.tracked import Tracked, joined
from reference.shared.scattering import by_place

_REDUCTIONS: dict[str, tuple[float, Callable[[Tracked, Array], Tracked]]] = {
    "sum": (0, lambda rows, counts: total(rows)),
    "prod": (1, lambda rows, counts: sums.product(rows)),
    "mean": (0, lambda rows, counts: total(rows, np.maximum(counts, 1))),
    "amax": (-np.inf, lambda rows, counts: largest(rows, -1)),
    "amin": (np.inf, lambda rows, counts: -largest(-rows, -1)),
}


@Definition
def scatter_reduce(
    p: Precision,
    input: Values,
    index: ArrayLike,
    src: Values,
    *,
    dim: int,
    reduce: str,
    include_self: bool = True,
) -> Tracked:
    """Sends each element of src to the place along `dim` that index names, and reduces what meets
    there: by sum, prod, mean, amax or amin. The input's own element takes part with `include_self`,
    and stays where nothing is sent.

    Domain: all three have one rank. index is no larger than src, nor than input on the other axes,
    and names places in the input. No NaN takes part in amax or amin.

    Bound: that of `sum` or `mean`. A product takes a rounding for each factor, in any order. The
    rest is exact.

    Conventions: ONNX's ScatterElements always includes the input, and has no mean before opset 29.
    """
    fill, step = _REDUCTIONS[domain.one_of("reduce", reduce, *_REDUCTIONS)]
    x, sent, named = read(p, "input", input), read(p, "src", src), domain.integers("index", index)
    shape, axis = x.shape, domain.axis("dim", dim, len(x.shape))
    domain.require(
        named.ndim == len(shape) == len(sent.shape), "index must have the rank of input and src"
    )
    room = [
        min(m, n) if at != axis else m
        for at, (m, n) in enumerate(zip(sent.shape, shape, strict=True))
    ]
    domain.require(
        np.less_equal(named.shape, room).all(), f"index must not be larger than {tuple(room)}"
    )
    domain.require(
        ((named >= 0) & (named < (shape or (1,))[axis])).all(), "index must name places in input"
    )
    every = np.arange(x.value.size)
    corner = tuple(slice(None) if at == axis else slice(n) for at, n in enumerate(named.shape))
    places = np.take_along_axis(
        np.atleast_1d(every.reshape(shape)[corner]), np.atleast_1d(named), axis
    ).ravel()
    own, terms = x.reshape(len(every)), sent[tuple(map(slice, named.shape))].reshape(len(places))
    met = np.isin(every, places)
    if domain.flag("include_self", include_self):
        terms, places = joined((own[met], terms), np.concatenate), np.append(every[met], places)
    if reduce in ("amax", "amin"):
        domain.no_nan("src and input", terms.value)
    return picked(met, by_place(terms, places, len(every), fill, step), own).reshape(*shape)
