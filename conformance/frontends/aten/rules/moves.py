"""Ops that only pick and rearrange elements. Run on the elements' numbers, each shows where they go."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from conformance.frontends.aten.call import Call, Rule
from conformance.frontends.aten.tensors import NoRule, Tensor, Undecided, array_of, tensor_of
from reference.numerics import Array
from reference.numerics.arithmetic import multiply
from reference.numerics.sums import scattered_total
from reference.numerics.tracked import Tracked, joined

_INDICES = ("index", "indices", "mask")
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

    def numbered(tensor: Tensor) -> Tensor:
        start = sum(part.value.size for part in parts)
        parts.append(call.tracked(tensor))
        return _numbers(tensor, start)

    arguments = {k: v if k in _INDICES else _each(v, numbered) for k, v in call.arguments.items()}
    arguments |= {"value": 0} if is_number else {}
    places = _places(call, arguments)
    found = joined(
        parts, lambda arrays: np.concatenate([np.ravel(each) for each in arrays])[places]
    )
    drawn = max(found.draws * min(places.size / sum(part.value.size for part in parts), 1), 1)
    return _where_indices_are_open(
        call, replace(found, draws=drawn) if places.size else found, arguments, places
    )


def _numbers(tensor: Tensor, start: int = 0) -> Tensor:
    numbers = torch.arange(start, start + tensor.numel(), dtype=torch.float64, device=tensor.device)
    return numbers.reshape(tensor.shape)


def _each(value: Any, function: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(value, list | tuple):
        return [_each(item, function) for item in value]
    return function(value) if isinstance(value, torch.Tensor) else value


def _places(call: Call, arguments: Mapping[str, Any]) -> Array:
    return array_of(call.op(**arguments)).astype(np.int64)


def _where_indices_are_open(
    call: Call, found: Tracked, arguments: Mapping[str, Any], places: Array | None = None
) -> Tracked:
    """Nothing is known of an element that such an index picks, or of any that it may write to."""

    def reached(errors: str) -> Array:
        opened: list[bool] = []

        def another(tensor: Tensor) -> Tensor:
            index = call.shadows.read(tensor)
            is_open = np.broadcast_to(getattr(index, errors), index.shape) > 0
            opened.append(bool(is_open.any()))
            if tensor.dtype == torch.bool and opened[-1]:
                if errors == "likely":
                    raise Undecided(
                        f"the mask that the formula gives {call.op} depends on rounding here"
                    )
                return tensor
            return torch.where(
                tensor_of(is_open, tensor.device), (tensor == 0).to(tensor.dtype), tensor
            )

        others = {name: _each(call[name], another) for name in _INDICES if call[name] is not None}
        if any(opened) and places is not None and call.op.overloadpacket.__name__ in _GATHERS:
            return _places(call, {**arguments, **others}) != places
        return np.asarray(any(opened))

    shadowed: list[Tensor] = []
    _each([call[name] for name in _INDICES], lambda t: shadowed.append(call.shadows.has(t)))
    if not any(shadowed):
        return found
    radius, likely = (
        np.where(reached(name), np.inf, getattr(found, name)) for name in ("radius", "likely")
    )
    return replace(found, radius=radius, likely=likely)


def _added_at(call: Call, terms: Tracked, places: Tensor) -> Tracked:
    """`places` has the number of the element that each term is added to."""
    if terms.shape != tuple(places.shape):
        terms = terms.moved(lambda array: np.broadcast_to(array, places.shape))
    found = scattered_total(call.operand("self"), terms, array_of(places).astype(np.int64))
    return _where_indices_are_open(call, found, {})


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
