"""Ops that only pick and rearrange elements. Run on the elements' numbers, each shows where they go."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from conformance.frontends.aten.call import Call, Rule
from conformance.frontends.aten.tensors import NoRule, Tensor, array_of, tensor_of, tensors_in
from reference.numerics import Array
from reference.numerics.arithmetic import multiply
from reference.numerics.choices import Choices, in_one_table, listed, ways_of
from reference.numerics.quick import in_shape
from reference.numerics.sums import scattered_total
from reference.numerics.tracked import Tracked, joined

INDICES = ("index", "indices", "mask")
_MOST_LOOKED_UP = 1 << 21
_GATHERS = (
    "index",
    "_unsafe_index",
    "index_select",
    "gather",
    "embedding",
    "take",
    "masked_select",
)
_OTHERS = """
    cat stack flip roll repeat tril triu diag_embed constant_pad_nd im2col pixel_shuffle pixel_unshuffle
    reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d
    reflection_pad3d replication_pad3d
    select_backward slice_backward diagonal_backward select_scatter slice_scatter
    index_fill masked_scatter
""".split()  # noqa: SIM905 (a list would take a line for each)


def _move(call: Call) -> Tracked:
    """Number 0 stands for what the op fills in."""
    is_number = not isinstance(call["value"], torch.Tensor) and call["value"] is not None
    parts = [Tracked.constant(call.p, call["value"] if is_number else 0)]
    lists: list[Choices | None] = [None]

    def numbered(tensor: Tensor) -> Tensor:
        start = sum(part.value.size for part in parts)
        parts.append(call.tracked(tensor))
        lists.append(call.shadows.choices(tensor) if tensor.dtype == call.dtype else None)
        return _numbers(tensor, start)

    def at(places: Array) -> Tracked:
        return joined(parts, lambda arrays: np.concatenate([*map(np.ravel, arrays)])[places])

    arguments = {k: v if k in INDICES else _each(v, numbered) for k, v in call.arguments.items()}
    arguments |= {"value": 0} if is_number else {}
    found = at(places := _places(call, arguments))
    drawn = max(found.draws * min(places.size / sum(part.value.size for part in parts), 1), 1)
    found = replace(found, draws=drawn) if places.size else found
    if not _open_indices(call):
        return listed(found, _moved_choices(parts, lists, places)) if any(lists) else found
    if call.op.overloadpacket.__name__ not in _GATHERS:
        return _where_indices_are_open(call, found)
    return _looked_up(call, found, arguments, places, at, parts[1])


def _moved_choices(parts: list[Tracked], lists: list[Choices | None], places: Array) -> Choices:
    none = next(filter(None, lists)).table[:0]
    every = [b or Choices(np.full(a.shape, -1), none) for a, b in zip(parts, lists, strict=True)]
    rows, table = in_one_table(every)
    return Choices(np.asarray(np.concatenate([*map(np.ravel, rows)])[places]), table)


def _numbers(tensor: Tensor, start: int = 0) -> Tensor:
    numbers = torch.arange(start, start + tensor.numel(), dtype=torch.float64, device=tensor.device)
    return numbers.reshape(tensor.shape)


def _each(value: Any, function: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(value, list | tuple):
        return [_each(item, function) for item in value]
    return function(value) if isinstance(value, torch.Tensor) else value


def _places(call: Call, arguments: Mapping[str, Any]) -> Array:
    return array_of(call.op(**arguments)).astype(np.int64)


def _open_indices(call: Call) -> list[Tensor]:
    """A mask is settled before it comes here."""
    indices = tensors_in([call[name] for name in INDICES])
    shadowed = (each for each in indices if each.dtype != torch.bool and call.shadows.has(each))
    return [each for each in shadowed if np.any(call.shadows.read(each).radius)]


def _looked_up(
    call: Call,
    found: Tracked,
    arguments: Mapping[str, Any],
    places: Array,
    at: Callable[[Array], Tracked],
    source: Tracked,
) -> Tracked:
    """An open index may pick any element of the source, or one of a few if it has few choices."""

    def places_with(change: Callable[[Tensor, Tracked], Array]) -> Array:
        def changed(tensor: Tensor) -> Tensor:
            if not any(tensor is each for each in opened):
                return tensor
            values = np.asarray(change(tensor, call.shadows.read(tensor)), np.int64)
            return tensor_of(values, tensor.device).to(tensor.dtype)

        others = {name: _each(call[name], changed) for name in INDICES if call[name] is not None}
        return _places(call, {**arguments, **others})

    def reached(is_open: Callable[[Tracked], Array]) -> Array:
        """The elements whose index is open show by moving when it does."""

        def another(tensor: Tensor, index: Tracked) -> Array:
            length = _length_for(call, tensor)
            return np.where(is_open(index), (index.value + 1) % length, index.value)

        return np.asarray(places_with(another) != places)

    opened = _open_indices(call)
    widest = found.size + np.max(np.abs(source.value) + source.radius, initial=0)
    widest = np.where(np.isfinite(widest + found.value + np.max(source.likely)), widest, np.inf)
    where, likely = reached(lambda i: i.radius > 0), reached(lambda i: i.likely > 0)
    likely = np.where(
        reached(lambda i: np.isinf(i.likely)), np.inf, np.where(likely, widest, found.likely)
    )
    found = found.but(radius=np.where(where, widest, found.radius), likely=likely)
    if len(opened) > 1 or not where.any():
        return found
    index, length = call.shadows.read(opened[0]), _length_for(call, opened[0])
    is_open = np.asarray(in_shape(index.radius, index.shape) > 0)
    is_any = 2 * index.radius >= length
    every = index.but(
        value=np.where(is_any, 0, index.value), radius=np.where(is_any, length, index.radius)
    )
    span = (0 if np.all(is_any | ~is_open) else -length, length - 1)
    ways = ways_of(every, call.shadows.choices(opened[0]), is_open, span)
    unlisted = np.zeros(index.shape, bool)
    unlisted[is_open] = (ways.radius > 0).any(1)
    where &= ~reached(lambda _: unlisted)

    def way(number: int) -> Array:
        values = np.array(index.value)
        values[is_open] = np.clip(ways.value[:, number], -length, length - 1) % length
        return places_with(lambda *_: values)[where]

    if not where.any() or np.count_nonzero(where) * ways.shape[1] > _MOST_LOOKED_UP:
        return found
    return listed(found, Choices.of(where, at(np.stack([*map(way, range(ways.shape[1]))], -1))))


def _length_for(call: Call, index: Tensor) -> int:
    """Of the axis along which it picks."""
    if isinstance(call["indices"], list | tuple):
        before = itertools.takewhile(lambda each: each is not index, call["indices"])
        axes = (
            each.ndim if each is not None and each.dtype == torch.bool else 1 for each in before
        )
        return int(call["self"].shape[sum(axes)])
    if call["weight"] is not None:
        return len(call["weight"])
    has_axis = call["dim"] is not None and call["self"].ndim
    return int(call["self"].shape[call["dim"]] if has_axis else call["self"].numel())


def _where_indices_are_open(call: Call, found: Tracked) -> Tracked:
    """Nothing is known of any element that such an index may write to. A scatter's stays in its line."""
    if not (opened := [call.shadows.read(each) for each in _open_indices(call)]):
        return found
    is_scatter = call.op.overloadpacket.__name__.startswith("scatter") and found.shape

    def widened(errors: Array, doubts: list[Array]) -> Array:
        if not is_scatter:
            return np.where(any(map(np.any, doubts)), np.inf, errors)
        terms, base = _scattered(call)[0], call.operand("self")
        is_lost = np.isinf(terms.likely + doubts[0])
        sizes = np.where(is_lost, np.inf, np.abs(terms.value) + terms.radius)
        widest = 2 * (_along_lines(call, sizes) + np.abs(base.value) + base.radius) + errors
        widest = np.where(np.isnan(widest), np.inf, widest)
        return np.where(_along_lines(call, doubts[0]) > 0, widest, errors)

    return found.but(
        radius=widened(found.radius, [each.radius for each in opened]),
        likely=widened(found.likely, [each.likely for each in opened]),
    )


def _along_lines(call: Call, values: Array) -> Array:
    """The sums of what a scatter's index has for each line of the result."""
    shape, axis = call["index"].shape, call["dim"] % call["self"].ndim
    sums = np.broadcast_to(values, shape).sum(axis, keepdims=True)
    missing = [n - m for n, m in zip(call["self"].shape, shape, strict=True)]
    return np.pad(sums, [(0, n * (at != axis)) for at, n in enumerate(missing)])


def _added_at(call: Call, terms: Tracked, places: Tensor) -> Tracked:
    """`places` has the number of the element that each term is added to."""
    if terms.shape != tuple(places.shape):
        terms = terms.moved(lambda array: np.broadcast_to(array, places.shape))
    found = scattered_total(call.operand("self"), terms, array_of(places).astype(np.int64))
    return _where_indices_are_open(call, found)


def _index_add(call: Call) -> Tracked:
    terms = call.operand("source")
    places = _numbers(call["self"]).index_select(call["dim"], call["index"])
    return _added_at(call, terms if call["alpha"] == 1 else multiply(terms, call["alpha"]), places)


def _written_at(call: Call, terms: Tracked, places: Tensor) -> Tracked:
    """Where several terms go to one place, PyTorch does not say which of them stays."""
    found, at = _move(call), array_of(places).astype(np.int64)
    if terms.value.size < 2 or np.unique(at).size == at.size:
        return found
    stayed = found.value.ravel()[at]
    distance = np.where(terms.value == stayed, 0, np.abs(terms.value - stayed))
    repeated = np.bincount(at.ravel())[at] > 1
    slack = np.zeros(found.value.size, found.p.work)
    np.fmax.at(slack, at, np.where(repeated, distance + terms.radius, 0).reshape(at.shape))
    return found.within(slack.reshape(found.shape), 1)


def _scatter_add(call: Call) -> Tracked:
    return _added_at(call, *_scattered(call))


def _scattered(call: Call) -> tuple[Tracked, Tensor]:
    name = "value" if call["src"] is None else "src"
    terms = call.operand(name)
    terms = terms[tuple(map(slice, call["index"].shape))] if terms.shape else terms
    return terms, _numbers(call["self"]).gather(call["dim"], call["index"])


def _scatter(call: Call) -> Tracked:
    if call["reduce"] not in (None, "add", "sum") or call["include_self"] is False:
        raise NoRule(
            f"the formula uses {call.op} with reduce={call['reduce']!r}, which has no rule"
        )
    if call["reduce"]:
        return _scatter_add(call)
    return _written_at(call, *_scattered(call))


def _index_put(call: Call) -> Tracked:
    places = torch.ops.aten.index(_numbers(call["self"]), call["indices"])
    terms = call.operand("values")
    fits = terms.value.size == math.prod(places.shape)
    combine = _added_at if call["accumulate"] else _written_at
    return combine(call, terms.reshape(*places.shape) if fits else terms, places)


def _index_copy(call: Call) -> Tracked:
    places = _numbers(call["self"]).index_select(call["dim"], call["index"])
    return _written_at(call, call.operand("source").reshape(*places.shape), places)


RULES: dict[str, Rule] = {
    **dict.fromkeys((*_GATHERS, *_OTHERS), _move),
    **dict.fromkeys(("scatter", "scatter_reduce"), _scatter),
    **dict.fromkeys(("index_put", "_unsafe_index_put", "_index_put_impl"), _index_put),
    "index_copy": _index_copy,
    "index_add": _index_add,
    "scatter_add": _scatter_add,
}
