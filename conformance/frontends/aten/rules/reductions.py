"""Reductions, scans and sorts. Each rule works along one last axis."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from conformance.frontends.aten.call import Call, Rule
from conformance.frontends.aten.rules.elementwise import truth
from reference.numerics import normalising, sums
from reference.numerics.blocks import along_rows
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import narrowed
from reference.numerics.selections import in_order, largest, place_of_largest
from reference.numerics.tracked import Tracked, joined

_Step = Callable[[Tracked], Tracked]


def _axes(call: Call) -> tuple[int, ...]:
    rank, given = call["self"].ndim, call["dim"]
    named = [given] if isinstance(given, int) else given or range(rank)
    return tuple(sorted(axis % rank for axis in named)) if rank else ()


def _rows(call: Call, x: Tracked) -> Tracked:
    return sums.along(x, _axes(call))


def _reduced(call: Call, found: Tracked) -> Tracked:
    axes, shape = _axes(call), call["self"].shape
    kept = [
        1 if axis in axes else size
        for axis, size in enumerate(shape)
        if call["keepdim"] or axis not in axes
    ]
    return found.reshape(*kept)


def _reduction(step: _Step) -> Rule:
    return lambda call: _reduced(call, step(_rows(call, call.operand("self"))))


def _named(call: Call, step: _Step) -> Tracked:
    return along_rows(
        lambda rows: narrowed(step(rows), call.p), _rows(call, call.operand("self", call.wide))
    )


def _named_reduction(step: _Step) -> Rule:
    return lambda call: _reduced(call, _named(call, step))


def _restored(call: Call, found: Tracked) -> Tracked:
    if not (axes := _axes(call)):
        return found.reshape()
    return found.moved(lambda array: np.moveaxis(array, -1, axes[0]))


def _scan(step: _Step) -> Rule:
    return lambda call: _restored(call, step(_rows(call, call.operand("self"))))


def _named_scan(step: _Step) -> Rule:
    return lambda call: _restored(call, _named(call, step))


def _extreme(call: Call, sign: int) -> list[Tracked]:
    """The largest or the smallest, and its place."""
    rows = _rows(call, call.own("self"))
    rows = rows if sign > 0 else -rows
    found = largest(rows, -1)
    return [
        _reduced(call, each) for each in (found if sign > 0 else -found, place_of_largest(rows, -1))
    ]


def _quantifier(call: Call, sign: int) -> Tracked:
    rows = _rows(call, truth(call.own("self")))
    return _reduced(call, largest(rows, -1) if sign > 0 else -largest(-rows, -1))


def _sorted(call: Call) -> list[Tracked]:
    found = in_order(_rows(call, call.own("self")), bool(call["descending"] or call["largest"]))
    return [_restored(call, each[..., : call["k"]]) for each in found]


def _moments(call: Call, root: bool) -> list[Tracked]:
    correction = 1 if call["correction"] is None else call["correction"]
    variance, mean = normalising.moments(_rows(call, call.operand("self", call.wide)), correction)
    spread = FUNCTIONS["sqrt"](variance) if root else variance
    return [_reduced(call, narrowed(each, call.p)) for each in (spread, mean)]


def _safe_softmax(x: Tracked) -> Tracked:
    """A row that is masked throughout gives 0 in PyTorch, and NaN in most kernels."""
    masked = np.isneginf(x.value).all(-1, keepdims=True)
    unknown = Tracked.exact(x.p, 0).within(math.inf)
    return joined((unknown, normalising.softmax(x)), lambda parts: np.where(masked, *parts))


def _log_softmax(call: Call) -> Tracked | Sequence[Tracked | None]:
    return _named_scan(functools.partial(normalising.log_softmax, kept=call.p.u))(call)


def _first(rule: Callable[[Call], list[Tracked]], at: int = 0) -> Rule:
    return lambda call: rule(call)[at]


_LARGEST, _SMALLEST = (functools.partial(_extreme, sign=sign) for sign in (1, -1))
_VARIANCE, _DEVIATION = (functools.partial(_moments, root=root) for root in (False, True))
RULES: dict[str, Rule] = {
    "sum": _reduction(sums.total),
    "mean": _reduction(sums.mean),
    "prod": _reduction(sums.product),
    "cumsum": _scan(sums.running_total),
    "cumprod": _scan(sums.running_product),
    "max": _LARGEST,
    "min": _SMALLEST,
    "amax": _first(_LARGEST),
    "amin": _first(_SMALLEST),
    "argmax": _first(_LARGEST, 1),
    "argmin": _first(_SMALLEST, 1),
    "any": functools.partial(_quantifier, sign=1),
    "all": functools.partial(_quantifier, sign=-1),
    "sort": _sorted,
    "topk": _sorted,
    "var": _VARIANCE,
    "var_mean": _VARIANCE,
    "std": _DEVIATION,
    "std_mean": _DEVIATION,
    "logsumexp": _named_reduction(normalising.logsumexp),
    "_softmax": _named_scan(normalising.softmax),
    "_safe_softmax": _named_scan(_safe_softmax),
    "_log_softmax": _log_softmax,
}
