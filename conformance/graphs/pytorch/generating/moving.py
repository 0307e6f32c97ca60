"""Calls that pick and rearrange elements: views, indices, joins and pads."""

import math

from conformance.graphs.pytorch.generating.draft import Draft, Move, Shape


def _slice(d: Draft, size: int) -> str:
    """Its ends may lie outside the axis."""
    start = d.pick("", "", 0, 1, 1, 2, -1, -2, -size, -size - 1)
    stop = d.pick("", "", "", -1, -1, 1, 2, size - 1, size, size + 2)
    return f"{start}:{stop}{d.pick('', '', '', ':2', ':2', ':3')}"


def _basic(d: Draft, size: int) -> str:
    if size and d.chance(0.3):
        return str(d.rng.randrange(-size, size))
    return ":" if d.chance(0.3) else _slice(d, size)


def _joined(d: Draft, parts: list[str]) -> str:
    """There is a part for each axis. Some at either end are left out, and a new axis may come in."""
    cut = d.rng.randint(0, len(parts))
    if d.chance(0.4) and "@" not in parts[cut:]:
        parts = parts[:cut]
    elif d.chance(0.4) and "@" not in parts[:cut]:
        parts = ["...", *parts[cut:]]
    if d.chance(0.12):
        parts.insert(d.rng.randint(0, len(parts)), "None")
    return ", ".join(parts) or "..."


def basic_index(d: Draft, x: str) -> str:
    return _joined(d, [_basic(d, size) for size in d.shape(x)])


def advanced_index(d: Draft, x: str, unique: bool = False) -> tuple[str, list[str]]:
    """The index, and its tensors: a mask, or whole numbers for some axes that need not be neighbours."""
    shape = d.shape(x)
    parts = [":" if d.chance(0.6) else _basic(d, size) for size in shape]
    first = d.rng.randrange(len(shape))
    if d.chance(0.35):
        first *= d.chance(0.5)
        last = d.pick(first + 1, len(shape))
        parts[first:last] = ["@"]
        return _joined(d, parts), [d.mask(x, shape[first:last])]
    axes = sorted({first, *(at for at in range(len(shape)) if d.chance(0.3))})
    common = d.pick((1,), (2,), (2,), (3,), (shape[first],), (2, 1), (2, 2), ())
    tensors = []
    for at in axes:
        own = common if at == first else d.narrower(common)
        tensors.append(d.indices(shape[at], own, unique and at == first, negative=True))
        parts[at] = "@"
    return _joined(d, parts), tensors


def _sliced(d: Draft, x: str) -> str:
    return d.add("getitem", x, index=basic_index(d, x))


def _indexed(d: Draft, x: str) -> str:
    index, tensors = advanced_index(d, x)
    return d.add("getitem", x, *tensors, index=index)


def _transposed(d: Draft, x: str) -> str:
    rank, kind = len(d.shape(x)), d.pick("t", "transpose", "transpose", "permute", "movedim")
    if kind == "permute":
        dims = (each - rank * d.chance(0.2) for each in d.rng.sample(range(rank), rank))
        return d.add(kind, x, dims=tuple(dims))
    names = {"t": (), "transpose": ("dim0", "dim1"), "movedim": ("source", "destination")}[kind]
    return d.add(kind, x, **{name: d.dim(x) for name in names})


def _factors(d: Draft, count: int) -> Shape:
    sizes = []
    for _ in range(d.pick(0, 1, 1, 2)):
        sizes.append(d.pick(*(n for n in range(1, max(count, 1) + 1) if count % n == 0)))
        count //= sizes[-1]
    sizes.insert(d.rng.randint(0, len(sizes)), -1 if d.chance(0.7) else count)
    return tuple(sizes)


def _viewed(d: Draft, x: str) -> str:
    if d.chance(0.25):
        return d.add("unflatten", x, dim=(dim := d.dim(x)), sizes=_factors(d, d.shape(x)[dim]))
    return d.add("view", x, shape=_factors(d, math.prod(d.shape(x))))


def _reshaped(d: Draft, x: str) -> str:
    if d.chance(0.4):
        return d.add("flatten", x, **d.maybe(start_dim=d.dim(x)), **d.maybe(0.3, end_dim=d.dim(x)))
    if d.chance(0.25):
        return d.add(d.pick("contiguous", "clone"), x)
    found = d.add("reshape", x, shape=_factors(d, math.prod(d.shape(x))))
    return d.add("view_as", found, x) if d.chance(0.2) else found


def _squeezed(d: Draft, x: str) -> str:
    if d.chance(0.5):
        return d.add("unsqueeze", x, dim=d.dim(x, more=1))
    return d.add("squeeze", x, **d.maybe(0.75, dim=d.dim(x) if d.chance(0.7) else d.dims(x)))


def _narrowed(d: Draft, x: str) -> str:
    size = d.shape(x)[dim := d.dim(x)]
    start = d.rng.randrange(size)
    at = start - size * d.chance(0.4)
    if d.chance(0.5):
        return d.add("select", x, dim=dim, at=at)
    return d.add("narrow", x, dim=dim, start=at, length=d.rng.randint(1, size - start))


def _diagonal(d: Draft, x: str) -> str:
    dims = d.maybe(dim1=d.dim(x), dim2=d.dim(x))
    return d.add("diagonal", x, **d.maybe(offset=d.pick(1, -1, 2)), **dims)


def _parts(d: Draft, x: str) -> tuple[str, int]:
    size = d.shape(x)[dim := d.dim(x)]
    kind, part = d.pick("split", "split", "chunk", "unbind"), d.rng.randint(1, size)
    if kind == "split" and d.chance(0.5):
        return d.add(kind, x, count=2, size=(part, size - part), dim=dim), dim
    chunks = d.pick(2, 2, 3, 4)
    each = {"split": part, "chunk": -(-size // chunks), "unbind": 1}[kind]
    if (count := -(-size // each)) > 4:
        raise ValueError("too many parts")
    attrs = {"split": {"size": part}, "chunk": {"chunks": chunks}, "unbind": {}}[kind]
    return d.add(kind, x, count=count, **attrs, dim=dim), dim


def _split(d: Draft, x: str) -> str:
    return _parts(d, x)[0]


def _split_and_joined(d: Draft, x: str) -> str:
    """Compilers cancel the two, which is right only for all parts, in order, along the same axis."""
    dim, parts = _parts(d, x)[1], [*d.nodes[-1].outputs]
    kind = "stack" if d.nodes[-1].kind == "unbind" else "cat"
    parts = d.pick(parts, parts, parts[::-1], parts[1:] or parts, [*parts, parts[0]])
    return d.add(kind, *parts, dim=dim if d.chance(0.7) else d.dim(x))


def _concatenated(d: Draft, x: str) -> str:
    kind, shape = d.pick("cat", "cat", "stack"), [*d.shape(x)]
    dim, parts = d.dim(x, more=kind == "stack"), [x]
    for _ in range(d.pick(0, 1, 1, 1, 2)):
        if kind == "cat" and d.chance(0.5):
            shape[dim] = d.pick(0, 1, 1, 2, 3)
        parts.append(d.tensor(shape, d.dtype(d.operand(x))))
    found = d.add(kind, *d.rng.sample(parts, len(parts)), dim=dim)
    return _sliced(d, found) if d.chance(0.3) else found


def _expanded(d: Draft, x: str) -> str:
    if d.chance(0.2):
        return d.add("unfold", x, dim=d.dim(x), size=d.pick(1, 2, 3), step=d.pick(1, 2, 3))
    sizes = (d.pick(1, 2, 3, -1) if size == 1 else d.pick(size, -1) for size in d.shape(x))
    return d.add("expand", x, shape=(*d.pick((), (1,), (2,)), *sizes))


def _repeated(d: Draft, x: str) -> str:
    counts = tuple(d.pick(1, 1, 2) for _ in range(len(d.shape(x)) + d.pick(0, 0, 1)))
    if d.chance(0.4):
        return d.add("repeat_interleave", x, repeats=d.pick(1, 2, 3), **d.maybe(0.8, dim=d.dim(x)))
    return (
        d.add("repeat", x, repeats=counts) if d.chance(0.6) else d.add("tile", x, dims=counts[1:])
    )


def _turned(d: Draft, x: str) -> str:
    if d.chance(0.35):
        return d.add("flip", x, dims=d.dims(x))
    if d.chance(0.4):
        return d.add(d.pick("tril", "triu"), x, **d.maybe(diagonal=d.pick(1, -1, 2)))
    dims = d.maybe(0.8, dims=d.dims(x))
    shifts = tuple(d.pick(0, 1, 1, -1, -1, 2, -2, 7, -7) for _ in dims.get("dims", [0]))
    return d.add("roll", x, shifts=shifts, **dims)


def _padded(d: Draft, x: str) -> str:
    pad = tuple(d.pick(0, 0, 1, 1, 2, -1) for _ in range(2 * d.pick(1, 1, 2)))
    if d.chance(0.35):
        mode = d.pick("reflect", "replicate", "circular")
        return d.add("pad", x, pad=tuple(map(abs, pad)), mode=mode)
    found = d.add("pad", x, pad=pad, **d.maybe(value=d.number(x, 0)))
    return d.pick(_padded, _sliced)(d, found) if d.chance(0.3) else found


def _gathered(d: Draft, x: str) -> str:
    if d.chance(0.2):
        return d.add("masked_select", x, d.mask(x)) if d.chance(0.6) else d.add("nonzero", x)
    size = d.shape(x)[dim := d.dim(x)]
    if d.chance(0.5):
        return d.add("index_select", x, d.indices(size, d.pick((), (1,), (3,), (size,))), dim=dim)
    shape = [d.pick(each, each, 1) for each in d.shape(x)]
    shape[dim] = d.pick(1, 2, size)
    return d.add("gather", x, d.indices(size, tuple(shape)), dim=dim)


# Those that give a view that can be written through.
VIEWS: dict[Move, float] = {
    _sliced: 7,
    _transposed: 3,
    _viewed: 2,
    _squeezed: 2,
    _narrowed: 2,
    _diagonal: 0.7,
    _split: 1.5,
}
MOVES: dict[Move, float] = {
    **VIEWS,
    _indexed: 5,
    _reshaped: 2.5,
    _split_and_joined: 1.5,
    _concatenated: 3,
    _expanded: 2,
    _repeated: 1.5,
    _turned: 2.5,
    _padded: 2.5,
    _gathered: 2.5,
}
