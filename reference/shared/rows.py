"""Ops that work along some axes, which are gathered into a last one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reference.numerics import Array, Precision, Tracked, domain
from reference.numerics.blocks import along_rows
from reference.numerics.named import Values, narrowed, picked, read, unknown, wide
from reference.numerics.sums import along

Step = Callable[[Tracked], Tracked]


def reduced(step: Step, x: Tracked, dim: Any, keepdim: bool) -> Tracked:
    axes, keep = domain.axes("dim", dim, len(x.shape)), domain.flag("keepdim", keepdim)
    shape = [1 if at in axes else size for at, size in enumerate(x.shape) if keep or at not in axes]
    return step(along(x, axes)).reshape(*shape)


def scanned(step: Step, x: Tracked, dim: int) -> Tracked:
    axis = domain.axis("dim", dim, len(x.shape))
    if not x.shape:
        return step(x.reshape(1)).reshape()
    return step(along(x, (axis,))).moved(lambda array: np.moveaxis(array, -1, axis))


def in_float32(step: Step, p: Precision) -> Step:
    """As a named op takes its steps."""
    return lambda x: along_rows(lambda rows: narrowed(step(read(wide(p), "input", rows)), p), x)


def over_classes(step: Step, p: Precision, input: Values, dim: int | None) -> Tracked:
    """A row that holds +inf is NaN throughout."""
    x = read(p, "input", input)
    dim = int(len(x.shape) not in (0, 1, 3)) if dim is None else dim
    found = scanned(in_float32(step, p), x, dim)
    lost = np.isposinf(x.value).any(dim if x.shape else None, keepdims=True)
    return unknown(picked(~lost, found, np.nan), lost) if lost.any() else found


def ordered(p: Precision, input: Values) -> Tracked:
    """The input of a maximum or a sort."""
    x = read(p, "input", input)
    if not isinstance(input, Tracked):  # A formula's NaN propagates, as in PyTorch.
        domain.no_nan("input", x.value)
    return x


def not_empty(rows: Tracked) -> Tracked:
    domain.require(rows.shape[-1], "input must not be empty along dim")
    return rows


def filled_axes(x: Array, dim: Any) -> tuple[int, ...]:
    axes = domain.axes("dim", dim, x.ndim)
    domain.require(all(x.shape[at] for at in axes), "input must not be empty along dim")
    return axes
