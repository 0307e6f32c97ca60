"""Operands and settings that fit a tensor. A motif may call each of these by its name."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conformance.core.dtypes import rounded, widened
from conformance.graphs.onnx.generating.builder import Builder, Tensor, require
from conformance.graphs.onnx.generating.draws import Shape


def tensor(g: Builder, shape: Shape, dtype: str) -> Tensor:
    """One that is not constant: a new input, or at times one that the graph already has."""
    if g.chance(0.2):
        fitting = [
            each
            for each in g.tensors.values()
            if (each.shape, each.dtype) == (tuple(shape), dtype) and not each.is_constant
        ]
        if fitting:
            return g.pick(*fitting)
    return g.input(g.data(tuple(shape), dtype))


def like(g: Builder, x: Tensor) -> Tensor:
    """An input of its shape, which ties with it in places."""
    values = np.where(g.arrays.random(x.shape) < 0.2, x.array, g.data(x.shape, x.dtype))
    return g.input(rounded(values, x.dtype))


def other(g: Builder, x: Tensor) -> Tensor:
    """A tensor that broadcasts with it."""
    return like(g, x) if g.chance(0.45) else tensor(g, g.beside(x.shape), x.dtype)


def const(g: Builder, x: Tensor) -> Tensor:
    """A constant that broadcasts with it."""
    return g.constant(g.constant_values(g.beside(x.shape), x.dtype))


def scalar(g: Builder, x: Tensor) -> Tensor:
    return filled(g, x, g.number(x.dtype))


def filled(g: Builder, x: Tensor, number: float, shape: Shape | None = None) -> Tensor:
    """Without a shape, it has one element."""
    require(number >= 0 or not x.dtype.startswith("u"))
    require(x.is_real or math.isfinite(number))
    shape = g.pick((), (), (), (), (1,), (1,) * x.rank) if shape is None else shape
    return g.constant(rounded(np.full(shape, number), x.dtype))


def full(g: Builder, x: Tensor, number: float) -> Tensor:
    """One number, in any shape that broadcasts with it."""
    return filled(g, x, number, g.beyond(x.shape) if g.chance(0.3) else g.within(x.shape))


def weights(g: Builder, x: Tensor, *shape: int) -> Tensor:
    return g.parameter(g.weights(shape, x.dtype))


def last(g: Builder, x: Tensor) -> Tensor:
    """A value for each place on its last axis."""
    return weights(g, x, *x.shape[-1:])


def channel(g: Builder, x: Tensor) -> Tensor:
    """A value for each channel, or at times a shape that only looks so."""
    require(x.rank > 1)
    sizes = (x.shape[1], *[1] * (x.rank - 2))
    if g.odd(0.25):
        return weights(g, x, *g.pick(x.shape[-1:], (*x.shape[-2:-1], 1), g.beside(x.shape)))
    return weights(g, x, *g.pick(sizes, sizes, (1, *sizes), (1, *sizes), ()))


def mask(g: Builder, x: Tensor) -> Tensor:
    return g.input(g.data(g.pick(x.shape, g.beside(x.shape)), "bool"))


def level(g: Builder, x: Tensor) -> float:
    """A threshold that it has values on both sides of, and often on."""
    if x.array.size and x.is_finite and g.chance(0.6):
        return widened(x.array).flat[g.random.randrange(x.array.size)].item()
    found = g.pick(0, 0, 1, -1, 2, -2, 6, 3, *(0.5, -0.5) * x.is_real)
    return abs(found) if x.dtype.startswith("u") else found


def positive(g: Builder, x: Tensor) -> Tensor:
    """A new input like it, for a root, a logarithm or a divisor."""
    values = np.abs(widened(g.data(x.shape, x.dtype)))
    return g.input(rounded(np.where(values > 0, values, 2), x.dtype))


def nonzero(g: Builder, x: Tensor) -> Tensor:
    values = widened(g.data(x.shape, x.dtype))
    return g.input(rounded(np.where(values != 0, values, 3), x.dtype))


def special(g: Builder, x: Tensor) -> Tensor:
    """A new input like it, with NaN and infinities."""
    require(x.is_real)
    marks = g.arrays.choice([np.nan, np.nan, np.inf, -np.inf], x.shape)
    values = np.where(g.arrays.random(x.shape) < 0.4, marks, widened(x.array))
    return g.input(rounded(values, x.dtype))


def negated(g: Builder, c: Tensor) -> Tensor:
    require(c.dtype != "bool")
    return g.constant(rounded(-widened(c.array), c.dtype))


def inverted(g: Builder, c: Tensor) -> Tensor:
    require(c.is_real and c.array.all())
    return g.constant(rounded(1 / widened(c.array), c.dtype))


def axis(g: Builder, x: Tensor, more: int = 0) -> int:
    """Counted from either end, of a tensor with `more` axes."""
    require(rank := x.rank + more)
    return g.pick(rank - 1, g.random.randrange(rank), g.random.randrange(rank)) - g.pick(0, rank)


def axes(g: Builder, x: Tensor, more: int = 0) -> list[int]:
    require(rank := x.rank + more)
    chosen = g.random.sample(range(rank), more or min(g.pick(1, 1, 1, 2, 2, rank), rank))
    ends = g.pick((0,), (0,), (rank,), (0, rank))
    return [each - g.pick(*ends) for each in (chosen if g.odd() else sorted(chosen))]


def perm(g: Builder, x: Tensor) -> list[int]:
    order = [*range(x.rank)]
    if x.rank > 2 and g.chance(0.25):
        return g.pick(swap(g, x), [0, *order[2:], 1], [0, order[-1], *order[1:-1]])
    found = g.shuffled(order)
    return g.shuffled(order) if found == order else found


def swap(g: Builder, x: Tensor) -> list[int]:
    """The order that transposes its matrices."""
    require(x.rank > 1)
    return [*range(x.rank - 2), x.rank - 1, x.rank - 2]


def inverse(g: Builder, order: list[int]) -> list[int]:
    return np.argsort(order).tolist()


def shape(g: Builder, x: Tensor) -> list[int]:
    return [*x.shape]


def size(g: Builder, x: Tensor, at: int) -> int:
    require(-x.rank <= at < x.rank)
    return x.shape[at]


def dtype(g: Builder, x: Tensor) -> str:
    return x.dtype


def part(g: Builder, x: Tensor, at: int) -> Tensor:
    """Another output of its node."""
    require(at < len(x.outputs))
    return g.tensors[x.outputs[at]]


def out(g: Builder, *tensors: Tensor) -> Tensor:
    """Makes them outputs."""
    g.expose(*tensors)
    return tensors[-1]


def again(g: Builder, made: Tensor, *operands: Any, **named: Any) -> Tensor:
    """The node that made a tensor once more, with these in the place of its own."""
    require(made.kind)
    return g.add(made.kind, {**(made.settings or {}), **dict(enumerate(operands)), **named})


def truth(g: Builder, x: Tensor) -> Tensor:
    """A constant mask that is all true or all false, or all but its last element."""
    sizes = g.beyond(x.shape) if g.chance(0.3) else g.within(x.shape)
    values = np.full(sizes, g.chance(0.5))
    if values.size > 1 and g.chance(0.3):
        values.flat[-1] ^= True
    return g.constant(values)


def sized(g: Builder, x: Tensor, *sizes: int) -> Tensor:
    """An input of its dtype."""
    return g.input(g.data(sizes, x.dtype))


def thin(g: Builder, x: Tensor) -> Tensor:
    """An input like it, but with one or two axes of size 1."""
    ones = {axis(g, x) % x.rank for _ in range(g.pick(1, 2))}
    return sized(g, x, *(1 if at in ones else each for at, each in enumerate(x.shape)))


def identity(g: Builder, x: Tensor) -> Tensor:
    """A matrix for its last axis that is the identity, or only looks like it."""
    count = size(g, x, -1)
    eye = np.eye(count)
    found = g.pick(eye, eye[::-1], np.eye(count, count + 1), eye * 2, np.triu(eye + 1) / (eye + 1))
    return g.constant(rounded(found, x.dtype))


def one(g: Builder, number: float) -> dict[str, Any]:
    """An attribute that is a tensor of one element."""
    return {"values": [number], "dtype": "float32"}


def grown(g: Builder, x: Tensor, number: float) -> Tensor:
    """One number, in a shape that gives the result more axes or elements."""
    return filled(g, x, number, g.beyond(x.shape))


def mostly(g: Builder, x: Tensor, number: float) -> Tensor:
    """One number for each place on its last axis, but another for one that is not the first."""
    require((count := size(g, x, -1)) > 1)
    values = np.full(count, number)
    values[g.between(1, count - 1)] += 1
    return g.constant(rounded(values, x.dtype))


def cube(g: Builder, x: Tensor) -> Tensor:
    """An input of its rank, whose axes have one size."""
    return sized(g, x, *[g.pick(2, 3, 3)] * x.rank)


def wide(g: Builder, x: Tensor) -> Tensor:
    """An input like it, with whole numbers that no narrower type holds."""
    reach = 2 ** (8 * x.array.itemsize - 4)
    return g.input(rounded(g.arrays.integers(-reach, reach, x.shape) >> g.pick(0, 2), x.dtype))


def doubles(g: Builder, x: Tensor) -> Tensor:
    """An input of its shape, with all the digits of a float64."""
    return g.input(g.data(x.shape, "float64"))


def code(g: Builder, number: ArrayLike, dtype: str) -> Tensor:
    return g.constant(rounded(number, dtype))


def scale(g: Builder, number: ArrayLike) -> Tensor:
    return code(g, number, "float32")
