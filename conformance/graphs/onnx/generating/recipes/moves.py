"""Nodes that pick and rearrange elements, or tell shapes."""

import math

import numpy as np

from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Settings, Tensor, require
from conformance.graphs.onnx.generating.draws import Shape
from conformance.graphs.onnx.generating.recipes.elementwise import Recipe
from reference.numerics import Array

_FAR = 2**63 - 1


def regrouped(g: Builder, x: Tensor) -> list[int]:
    """Another shape with as many elements."""
    sizes, at = [*x.shape], g.between(0, x.rank)
    match g.pick("merge", "merge", "split", "split", "shuffle", "ones", "matrix", "same"):
        case "merge" if x.rank > 1:
            at = min(at, x.rank - 2)
            sizes[at : at + 2] = [sizes[at] * sizes[at + 1]]
        case "split" if x.rank:
            at = sizes.index(max(sizes))
            first = next((each for each in (2, 3) if sizes[at] % each == 0), 1)
            sizes[at : at + 1] = g.shuffled([first, sizes[at] // first])
        case "shuffle":
            sizes = g.shuffled(sizes)
        case "ones":
            sizes = g.pick([*sizes[:at], 1, *sizes[at:]], [each for each in sizes if each != 1])
        case "matrix":
            sizes = g.pick([math.prod(sizes[:at]), math.prod(sizes[at:])], [x.array.size])
    return sizes


def _reshape(g: Builder, x: Tensor) -> Settings:
    sizes = regrouped(g, x)
    if 0 in sizes:
        require(g.opset >= 14)
        return {"shape": sizes, "allowzero": 1}
    if g.chance(0.4):
        sizes = [0 if (n,) == x.shape[at : at + 1] else n for at, n in enumerate(sizes)]
    if sizes and g.chance(0.4):
        sizes[g.random.randrange(len(sizes))] = -1
    return {"shape": sizes, "allowzero": g.rarely(0, int(0 not in sizes), share=0.2)}


def _squeeze(g: Builder, x: Tensor) -> Settings:
    ones = [at - g.pick(0, 0, x.rank) for at, size in enumerate(x.shape) if size == 1]
    require(ones)
    return {"axes": None if g.odd(0.2) else g.random.sample(ones, g.between(1, len(ones)))}


def _expand(g: Builder, x: Tensor) -> Settings:
    grown = [g.pick(2, 3) if size == 1 else size for size in x.shape]
    return {"shape": [*g.pick(g.beyond(x.shape), g.beyond(x.shape), g.within(x.shape), grown)]}


def _concat(g: Builder, x: Tensor) -> Settings:
    axis = operands.axis(g, x)

    def piece() -> Tensor:
        sizes = [*x.shape]
        sizes[axis] = 0 if g.odd(0.06) else g.pick(1, 2, sizes[axis])
        if g.chance(0.35):
            return g.constant(g.constant_values(tuple(sizes), x.dtype))
        return x if g.chance(0.15) else operands.tensor(g, tuple(sizes), x.dtype)

    pieces = g.shuffled([x, *(piece() for _ in range(g.pick(0, 1, 1, 1, 1, 2, 2)))])
    return {**dict(enumerate(pieces)), "axis": axis}


def _split(g: Builder, x: Tensor) -> Settings:
    axis = operands.axis(g, x)
    size = x.shape[axis]
    require(size)
    count = min(g.pick(1, 2, 2, 2, 2, 3, 3), size)
    found: Settings = {"axis": axis or g.pick(0, None), "outputs": count}
    is_even = size % count == 0 or (g.opset >= 18 and -(-size // count) * (count - 1) < size)
    if is_even and g.chance(0.5):
        return found | {"num_outputs": count}
    cuts = [0, *sorted(g.random.sample(range(1, size), count - 1)), size]
    return found | {"split": np.diff(cuts).tolist()}


def _span(g: Builder, size: int, step: int) -> tuple[int, int]:
    """A start and an end, counted from either side or past it."""
    first = g.pick(0, g.between(0, max(size - 1, 0)))
    last = g.pick(size - 1, g.between(first, max(size - 1, first)))
    if step < 0:
        return g.pick(last, last - size), first - 1 if first else g.pick(-_FAR, -size - 1)
    ends = (size, _FAR, 2**31 - 1, size + 3) if last == size - 1 else (last + 1, last + 1 - size)
    return g.pick(first, first, first - size), g.pick(*ends)


def _slice(g: Builder, x: Tensor) -> Settings:
    axes = operands.axes(g, x)
    steps = [(g.opset >= 10 and g.rarely(2, 2, 3, -1, -1, -2)) or 1 for _ in axes]
    spans = [_span(g, x.shape[axis], step) for axis, step in zip(axes, steps, strict=True)]
    return {
        "starts": [start for start, _ in spans],
        "ends": [end for _, end in spans],
        "axes": None if axes == [*range(len(axes))] and g.chance(0.4) else axes,
        "steps": None if set(steps) == {1} and g.chance(0.4) else steps,
    }


def _places(g: Builder, size: int, shape: Shape) -> Array:
    require(size)
    return np.asarray(g.arrays.integers(-size if g.opset >= 11 and g.odd(0.4) else 0, size, shape))


def _indices(g: Builder, places: Array) -> Tensor:
    return g.parameter(places.astype(g.pick("int64", "int64", "int64", "int32")))


def _gather(g: Builder, x: Tensor) -> Settings:
    size = x.shape[axis := operands.axis(g, x)]
    places = _places(g, size, g.pick((), (), (1,), (2,), (3,), (size,), (2, 2), (1, 1)))
    if g.chance(0.3):
        every = np.arange(size)
        runs = every, every[::-1], every[1:], every[::2], every - size, every[:2] - 1
        places = g.pick(*runs[: None if g.opset >= 11 else 4])
    return {1: _indices(g, places), "axis": axis or g.pick(0, None)}


def _gather_elements(g: Builder, x: Tensor) -> Settings:
    sizes, axis = [*x.shape], operands.axis(g, x)
    sizes[axis] = g.pick(1, 2, sizes[axis])
    return {1: _indices(g, _places(g, x.shape[axis], tuple(sizes))), "axis": axis}


def _gather_nd(g: Builder, x: Tensor) -> Settings:
    require(x.rank)
    batch = int(g.opset >= 12 and x.rank > 1 and g.odd())
    leading = (*x.shape[:batch], *g.pick((), (1,), (2,), (3,)))
    sizes = x.shape[batch : g.between(batch + 1, x.rank)]
    places = np.stack([_places(g, size, leading) for size in sizes], -1)
    return {1: g.parameter(places), "batch_dims": batch or None}


def _reduction(g: Builder) -> str | None:
    return g.rarely("add", "mul", *("max", "min") * (g.opset >= 18), share=0.4)


def _scatter_elements(g: Builder, x: Tensor) -> Settings:
    axis = operands.axis(g, x)
    require(x.array.size)
    order = g.arrays.random(x.shape).argsort(axis)
    places = order.take(range(g.between(1, x.shape[axis])), axis)
    updates = operands.tensor(g, places.shape, x.dtype)
    return {1: _indices(g, places), 2: updates, "axis": axis, "reduction": _reduction(g)}


def _scatter_nd(g: Builder, x: Tensor) -> Settings:
    """At times it writes every place, in order or not."""
    require(x.rank and x.array.size)
    depth = g.pick(1, 1, g.between(1, x.rank))
    places = np.indices(x.shape[:depth]).reshape(depth, -1).T
    places = g.arrays.permutation(places) if g.chance(0.5) else places
    places = places[: g.pick(len(places), g.between(1, len(places)))]
    updates = operands.tensor(g, (len(places), *x.shape[depth:]), x.dtype)
    return {1: g.parameter(places), 2: updates, "reduction": _reduction(g)}


def _pad(g: Builder, x: Tensor) -> Settings:
    """Mostly on the axes of an image, where it may be folded into a window."""
    require(x.rank and x.array.size)
    mode = g.rarely("reflect", "edge", "constant", *["wrap"] * (g.opset >= 19))
    first = 2 if x.rank > 2 and not g.odd(0.2) else 0
    chosen = operands.axes(g, x) if g.opset >= 18 and g.odd(0.2) else None
    order = [each % x.rank for each in chosen or range(x.rank)]

    def width(axis: int) -> int:
        size = x.shape[axis]
        if size > 2 and mode in (None, "constant") and g.odd(0.06):
            return -1
        most = size - 1 if mode in ("reflect", "wrap") else 2
        return min(g.pick(0, 1, 1, 2), most) * (axis >= first or bool(chosen))

    before = [*map(width, order)]
    after = before if g.chance(0.5) else [*map(width, order)]
    value = (
        g.rarely(0, 0, 1, 3, g.number(x.dtype), share=0.5) if mode in (None, "constant") else None
    )
    return {"pads": before + after, "mode": mode, "constant_value": value, "axes": chosen}


def _flatten(g: Builder, x: Tensor) -> Settings:
    return {"axis": None if x.rank and g.chance(0.3) else g.between(-x.rank, x.rank)}


def _trilu(g: Builder, x: Tensor) -> Settings:
    require(x.rank > 1)
    return {"k": g.rarely(0, 1, -1, 2, -9, 9, share=0.6), "upper": g.pick(None, 0, 0, 1)}


def _depth_to_space(g: Builder, x: Tensor) -> Settings:
    require(x.rank == 4 and x.shape[1] % 4 == 0)
    return {"blocksize": 2, "mode": g.pick(None, "DCR", "CRD")}


def _space_to_depth(g: Builder, x: Tensor) -> Settings:
    require(x.rank == 4 and x.shape[2] % 2 == x.shape[3] % 2 == 0)
    return {"blocksize": 2}


def _shape(g: Builder, x: Tensor) -> Settings:
    return {"start": g.rarely(0, 1, -1, -2, -9), "end": g.rarely(1, 2, -1, 9)}


RECIPES: dict[str, Recipe] = {
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda g, x: {"axes": operands.axes(g, x, g.pick(1, 1, 1, 2))},
    "Transpose": lambda g, x: {"perm": None if g.odd(0.15) else operands.perm(g, x) or None},
    "Expand": _expand,
    "Tile": lambda g, x: {"repeats": [g.pick(1, 1, 1, 2, 2, 3) for _ in x.shape]},
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "Pad": _pad,
    "Trilu": _trilu,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
    "Shape": _shape,
    "Size": lambda g, x: {},
}
