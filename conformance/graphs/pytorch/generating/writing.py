"""Writes: in place, through views and at indices, and the calls that do the same to a copy."""

import numpy as np

from conformance.graphs.pytorch.generating import arithmetic, moving
from conformance.graphs.pytorch.generating.arithmetic import UNARY, with_operand
from conformance.graphs.pytorch.generating.draft import Draft, Move, Shape
from conformance.graphs.pytorch.steps import Steps
from reports.format.graphs import GraphNode


def _elementwise(d: Draft, x: str) -> str:
    kind = d.pick("add_", "add_", "sub_", "mul_", "mul_", "div_", "remainder_", "floor_divide_")
    return with_operand(d, kind, x)


def _unary(d: Draft, x: str) -> str:
    kind = d.pick(*UNARY, "zero", "zero", "clamp", "clamp", "tril", "cumsum")
    attrs = {"clamp": {d.pick("min", "max"): d.number(x, 0)}, "cumsum": {"dim": -1}}
    return d.add(f"{kind}_", x, **attrs.get(kind, {}))


def _replaced(d: Draft, x: str) -> str:
    if d.chance(0.6):
        return d.add("copy_", x, d.operand(x, 0.3))
    return d.add("fill_", x, value=d.number(x, 0.3))


def _shape_at(d: Draft, x: str, index: str, tensors: list[str]) -> Shape:
    trial = Steps({})
    trial.tensors |= d.steps.tensors
    trial.add(GraphNode("getitem", (x, *tensors), ("part",), {"index": index}))
    return tuple(trial.tensors["part"].shape)


def _assigned(d: Draft, x: str) -> str:
    is_basic = d.chance(0.55)
    index, tensors = (
        (moving.basic_index(d, x), []) if is_basic else moving.advanced_index(d, x, unique=True)
    )
    if d.chance(0.4):
        return d.add("setitem_", x, *tensors, index=index, value=d.number(x))
    dtype = d.dtype(d.operand(x, 0.2 * is_basic))
    values = d.tensor(d.narrower(_shape_at(d, x, index, tensors)), dtype)
    return d.add("setitem_", x, *tensors, values, index=index)


def _updated(d: Draft, x: str) -> str:
    """A part is read, changed and put back, perhaps in another place."""
    there, back = d.pick(
        ("1:", ":-1"), (":-1", "1:"), ("0", "-1"), *[(moving.basic_index(d, x),) * 2] * 2
    )
    lead = "..., " * ("," not in there and "." not in there and d.chance(0.5))
    part = d.add("getitem", x, index=lead + there)
    part = d.add("clone", part) if d.chance(0.4) else with_operand(d, d.pick("add", "mul"), part)
    return d.add("setitem_", x, part, index=lead + back)


def _suffix(d: Draft) -> str:
    return d.pick("", "_")


def _masked(d: Draft, x: str) -> str:
    if d.chance(0.15):
        source = d.tensor(d.shape(x), d.dtype(x))
        return d.add(f"masked_scatter{_suffix(d)}", x, d.mask(x), source)
    kind, mask = f"masked_fill{_suffix(d)}", d.mask(x)
    if d.chance(0.2):
        return d.add(kind, x, mask, d.tensor((), d.dtype(x)))
    return d.add(kind, x, mask, value=d.number(x))


def _at_indices(d: Draft, x: str) -> str:
    kind, shape = d.pick("index_add", "index_add", "index_copy", "index_fill"), [*d.shape(x)]
    size = shape[dim := d.dim(x)]
    shape[dim] = d.pick(1, 2, 3, size)
    indices = d.indices(size, (shape[dim],), kind == "index_copy", negative=kind == "index_fill")
    if kind == "index_fill":
        return d.add(kind + _suffix(d), x, indices, dim=dim, value=d.number(x))
    alpha = d.maybe(0.3 * (kind == "index_add"), alpha=d.number(x, 0))
    return d.add(kind + _suffix(d), x, indices, d.tensor(shape, d.dtype(x)), dim=dim, **alpha)


def _scattered(d: Draft, x: str) -> str:
    kind, shape = d.pick("scatter", "scatter_add"), [d.pick(n, n, n, 1) for n in d.shape(x)]
    size = d.shape(x)[dim := d.dim(x)]
    shape[dim] = d.rng.randint(1, size)
    if kind == "scatter_add":
        indices = d.indices(size, tuple(shape))
    else:
        keys = d.data(
            tuple(size if at == dim % len(shape) else n for at, n in enumerate(shape)), "float64"
        )
        indices = d.given(np.take(np.argsort(keys, dim, kind="stable"), range(shape[dim]), dim))
        if d.chance(0.4):
            return d.add(kind + _suffix(d), x, indices, dim=dim, source=d.number(x))
    return d.add(kind + _suffix(d), x, indices, d.tensor(shape, d.dtype(x)), dim=dim)


def _put(d: Draft, x: str) -> str:
    adds, count = d.chance(0.6), d.pick(1, 2, 3)
    sizes = d.shape(x)[: d.pick(1, 2)]
    if d.chance(0.25):
        indices = [d.mask(x, sizes)]
    else:
        indices = [d.indices(size, (count,), unique=not adds, negative=True) for size in sizes]
    shape = _shape_at(d, x, ", ".join("@" * len(indices)), indices)
    values = d.tensor(d.narrower(shape), d.dtype(x))
    return d.add(f"index_put{_suffix(d)}", x, *indices, values, **d.maybe(adds, accumulate=True))


def _embedded(d: Draft, x: str) -> str:
    shape = [*d.shape(x)]
    size = shape[dim := d.dim(x)]
    if d.chance(0.4):
        at = d.rng.randrange(-size, size)
        del shape[dim]
        return d.add("select_scatter", x, d.tensor(shape, d.dtype(x)), dim=dim, at=at)
    ends = {
        "start": d.pick(None, 0, 1, -2),
        "end": d.pick(None, -1, size + 1),
        "step": d.pick(1, 2),
    }
    shape[dim] = len(range(size)[slice(*ends.values())])
    return d.add("slice_scatter", x, d.tensor(shape, d.dtype(x)), dim=dim, **ends)


_WRITES: dict[Move, float] = {_elementwise: 3, _unary: 1.5, _replaced: 1.5, _assigned: 7}
_WRITES |= {_updated: 1.5, _masked: 2.5, _at_indices: 2.5, _scattered: 2.5, _put: 2}


def _among(d: Draft, moves: dict[Move, float], x: str) -> str:
    return d.rng.choices([*moves], [*moves.values()])[0](d, x)


def _through_a_view(d: Draft, x: str) -> str:
    """The base is read afterwards, or it is written and the view is read."""
    base = view = x if d.steps.is_writable(x) and d.chance(0.7) else d.add("clone", x)
    for _ in range(d.pick(1, 1, 1, 2, 2, 3)):
        view = _among(d, moving.VIEWS, view)
    target, other = (view, base) if d.chance(0.75) else (base, view)
    _among(d, _WRITES, target)
    return _among(d, arithmetic.MOVES, other) if d.chance(0.6) else other


def _beside_a_copy(d: Draft, x: str) -> str:
    """A compiler that drops a call which changes nothing must still keep the two apart."""
    kind, attrs = d.pick(
        ("clone", {}), ("mul", {"other": 1}), ("add", {"other": 0}), ("div", {"other": 1}),
        ("cat", {}), ("pad", {"pad": (0, 0)}), ("repeat", {"repeats": (1,) * len(d.shape(x))}),
        ("pow", {"exponent": 1}), ("to", {"dtype": d.dtype(x)}), ("detach", {}),
    )  # fmt: skip
    target, other = d.rng.sample([x, d.add(kind, x, **attrs)], 2)
    found = _among(d, _WRITES, target)
    return d.add("add", found, other) if d.chance(0.5) else found


MOVES: dict[Move, float] = {**_WRITES, _embedded: 1, _through_a_view: 7, _beside_a_copy: 3}
