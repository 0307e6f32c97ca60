"""Reductions, scans and sorts."""

from conformance.graphs.pytorch.generating.draft import Draft, Move

_OVER_SEVERAL = ("sum", "sum", "sum", "mean", "mean", "amax", "amin", "any", "all", "logsumexp")


def _reduced(d: Draft, x: str) -> str:
    kind = d.pick(*_OVER_SEVERAL, "var", "std", "prod", "argmax", "argmin", "count_nonzero")
    attrs = d.maybe(0.5 * (kind in ("var", "std")), correction=0)
    attrs |= d.maybe(0.15 * (kind in ("sum", "mean")), dtype=d.pick("float32", "float64", "int32"))
    if d.chance(0.2):
        return d.add(kind, x, **attrs)
    dim = d.dims(x) if d.shape(x) and d.chance(0.5) else d.dim(x, more=not d.shape(x))
    return d.add(kind, x, dim=dim, **d.maybe(keepdim=True), **attrs)


def _normalised(d: Draft, x: str) -> str:
    """What a reduction gives meets its own input again."""
    found = d.add(d.pick("sum", "mean", "amax", "amin"), x, dim=d.dims(x), keepdim=True)
    return d.add(d.pick("sub", "div", "eq", "mul"), x, found)


def _extreme(d: Draft, x: str) -> str:
    kind = d.pick("max", "min")
    if d.chance(0.3):
        return d.add(kind, x)
    return d.add(kind, x, count=2, dim=d.dim(x), **d.maybe(keepdim=True))


def _scanned(d: Draft, x: str) -> str:
    kind = d.pick("cumsum", "cumsum", "cumsum", "softmax", "log_softmax")
    dtype = d.maybe(0.2 * (kind == "cumsum"), dtype=d.pick("float32", "int32", "int64"))
    return d.add(kind, x, dim=d.dim(x, more=not d.shape(x)), **dtype)


def _sorted(d: Draft, x: str) -> str:
    dim = d.dim(x)
    if d.chance(0.5):
        return d.add("sort", x, count=2, dim=dim, **d.maybe(descending=True))
    k = d.rng.randint(1, d.shape(x)[dim])
    return d.add("topk", x, count=2, k=k, dim=dim, **d.maybe(largest=False))


MOVES: dict[Move, float] = {_reduced: 7, _normalised: 1.5, _extreme: 1.5, _scanned: 2.5, _sorted: 1}
