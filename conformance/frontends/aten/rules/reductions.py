"""Reductions, scans and sorts."""

import functools
from collections.abc import Sequence

import numpy as np

import reference
from conformance.frontends.aten.call import Call, Rule, same_as
from conformance.frontends.aten.rules.elementwise import converted, truth
from conformance.frontends.aten.tensors import is_real
from reference.numerics import Array, Definition, Tracked
from reference.numerics.named import picked, unknown
from reference.numerics.quick import in_shape
from reference.numerics.selections import in_order, place_of_largest
from reference.shared.rows import reduced
from reference.uncatalogued import reductions as ops


def _largest(call: Call, x: Tracked, sign: int) -> Tracked:
    """Or the smallest, with a negative `sign`."""
    axes = {"dim": call["dim"], "keepdim": bool(call["keepdim"])}
    found: Tracked = reference.amax.formula(x.p, x if sign > 0 else -x, **axes)
    return found if sign > 0 else -found


def _extreme(call: Call, sign: int) -> Tracked:
    return _largest(call, call.own("self"), sign)


def _place(call: Call, sign: int) -> Tracked:
    x = call.own("self") if sign > 0 else -call.own("self")
    return reduced(lambda rows: place_of_largest(rows, -1), x, call["dim"], bool(call["keepdim"]))


def _quantifier(call: Call, sign: int) -> Tracked:
    """One element that surely holds settles `any`, and one that surely does not settles `all`."""
    x = truth(call.own("self"))
    found = _largest(call, x, sign)
    if found.is_exact:
        return found

    def is_open(doubt: Array) -> Array:
        sure = Tracked.exact(x.p, (x.value == (sign > 0)) & (doubt == 0))
        is_settled = _largest(call, sure, 1).value > 0
        return ~is_settled & (
            _largest(call, Tracked.exact(x.p, in_shape(doubt, x.shape)), 1).value > 0
        )

    return found.but(radius=1.0 * is_open(x.radius), likely=1.0 * is_open(x.likely))


def _sorted(call: Call) -> list[Tracked]:
    x, descending = call.own("self"), bool(call["descending"] or call["largest"])
    rows = x.moved(lambda array: np.moveaxis(np.atleast_1d(array), call["dim"], -1))
    found = (each[..., : call["k"]] for each in in_order(rows, descending))
    return [each.moved(lambda array: np.moveaxis(array, -1, call["dim"])) for each in found]


def _safe_softmax(call: Call) -> Tracked:
    """A row that is masked throughout gives 0 in PyTorch, and NaN in most kernels."""
    x = call.operand("self")
    masked = np.isneginf(x.value).all(call["dim"], keepdims=True)
    return unknown(picked(~masked, call.step(reference.softmax, x, dim=call["dim"]), 0), masked)


def _vector_norm(call: Call) -> Tracked | Sequence[Tracked]:
    return same_as(ops.vector_norm)(call) if call["ord"] > 0 else ()


def _in_its_dtype(call: Call, name: str) -> Tracked:
    """With a `dtype` of whole numbers, each real is cut before it is added."""
    is_cut = is_real(call[name].dtype) and not is_real(call.dtype)
    return converted(call, name) if is_cut else call.operand(name)


def _each(*rules: Rule) -> Rule:
    return lambda call: [found for rule in rules if isinstance(found := rule(call), Tracked)]


def _with_mean(op: Definition) -> Rule:
    return _each(same_as(op), same_as(ops.running_mean))


_AMAX, _AMIN = (functools.partial(_extreme, sign=sign) for sign in (1, -1))
_ARGMAX, _ARGMIN = (functools.partial(_place, sign=sign) for sign in (1, -1))
_SAME = (reference.sum, reference.mean, reference.cumsum, reference.var, reference.logsumexp)
RULES: dict[str, Rule] = {
    **{op.name: same_as(op, _in_its_dtype) for op in (*_SAME, ops.prod, ops.cumprod, ops.std)},
    **dict.fromkeys(("logcumsumexp", "_logcumsumexp"), same_as(ops.logcumsumexp)),
    "amax": _AMAX,
    "amin": _AMIN,
    "argmax": _ARGMAX,
    "argmin": _ARGMIN,
    "max": _each(_AMAX, _ARGMAX),
    "min": _each(_AMIN, _ARGMIN),
    "any": functools.partial(_quantifier, sign=1),
    "all": functools.partial(_quantifier, sign=-1),
    "sort": _sorted,
    "topk": _sorted,
    "var_mean": _with_mean(reference.var),
    "std_mean": _with_mean(ops.std),
    "linalg_vector_norm": _vector_norm,
    "_softmax": same_as(reference.softmax),
    "_safe_softmax": _safe_softmax,
    "_log_softmax": same_as(reference.log_softmax),
}
