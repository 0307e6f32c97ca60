"""Complex ops, as steps on their real and imaginary parts. A shadow holds the parts, as memory does."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree

from conformance.frontends.aten.call import arguments_of
from conformance.frontends.aten.rules import moves
from conformance.frontends.aten.tensors import NoRule, Tensor

Parts = tuple[Any, Any]
# These act on each part by itself.
_LINEAR = {*moves.RULES, "clone", "neg", "add", "sub", "rsub", "sum", "mean", "cumsum"}
_LINEAR |= {"where", "masked_fill", "full", "full_like", "new_full", "scalar_tensor"}
_TERMS = {"self", "other", "tensors", "values", "source", "src", "value", "fill_value", "s"}
_TERMS |= {"weight", "grad_output"}


def are_used(name: str, given: Sequence[Any], named: Mapping[str, Any]) -> bool:
    def is_complex(each: Any) -> bool:
        if isinstance(each, list | tuple):
            return any(map(is_complex, each))
        return (
            isinstance(each, complex)
            or getattr(getattr(each, "dtype", each), "is_complex", 0) is True
        )

    return name in ("complex", "polar") or is_complex((*given, *named.values()))


def pairs(z: Tensor) -> Tensor:
    """The parts, on a last axis."""
    return torch.stack(_parts(z), -1) if z.is_conj() else torch.view_as_real(z)


def _parts(z: Any) -> Parts:
    if not torch.is_tensor(z):
        return z.real, z.imag
    if not z.is_complex():
        return z, torch.zeros_like(z)
    real, imaginary = torch.view_as_real(z.conj() if z.is_conj() else z).unbind(-1)
    return real, -imaginary if z.is_conj() else imaginary


def _whole(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.view_as_complex(
        torch.stack(torch.broadcast_tensors(real, imaginary), -1).contiguous()
    )


def _is_real(z: Any) -> bool:
    return not (z.is_complex() if torch.is_tensor(z) else isinstance(z, complex))


def _product(times: Callable[[Any, Any], Tensor], first: Any, second: Any) -> Tensor:
    (a, b), (c, d) = _parts(first), _parts(second)
    if _is_real(second):
        return _whole(times(a, c), times(b, c))
    return _whole(times(a, c) - times(b, d), times(a, d) + times(b, c))


def _quotient(first: Any, second: Any) -> Tensor:
    if not _is_real(second):
        raise NoRule("the formula divides by a complex number, which has no rule")
    return _whole(*(part / second for part in _parts(first)))


def _polar(size: Tensor, angle: Tensor) -> Tensor:
    return _whole(size * angle.cos(), size * angle.sin())


def _size(z: Tensor) -> Tensor:
    return torch.linalg.vector_norm(pairs(z), dim=-1)


def _direction(z: Tensor) -> Tensor:
    size = _size(z)
    return _quotient(z, size.masked_fill(size == 0, 1))


def _cast(z: Tensor, dtype: Any = None, **others: Any) -> Tensor:
    dtype = dtype or z.dtype
    parts = [torch.ops.aten._to_copy(x, dtype=dtype.to_real(), **others) for x in _parts(z)]
    if dtype == torch.bool:
        return parts[0] | parts[1]
    return _whole(*parts) if dtype.is_complex else parts[0]


_STEPS: dict[str, Callable[..., Tensor]] = {
    "complex": _whole,
    "polar": _polar,
    "mul": lambda a, b: _product(torch.mul, a, b),
    "mm": lambda a, b: _product(torch.mm, a, b),
    "bmm": lambda a, b: _product(torch.bmm, a, b),
    "div": _quotient,
    "exp": lambda z: _polar(_parts(z)[0].exp(), _parts(z)[1]),
    "abs": _size,
    "sgn": _direction,
    "_conj_physical": lambda z: _whole(_parts(z)[0], -_parts(z)[1]),
    "_to_copy": _cast,
}


def by_parts(op: Any, given: Sequence[Any], named: dict[str, Any]) -> Tensor:
    name = op.overloadpacket.__name__
    if op._schema.is_mutable:
        return _in_place(name.removesuffix("_"), given, named)
    if name in _STEPS:
        return _STEPS[name](*given, **named)
    arguments = arguments_of(op, given, named)
    if name not in _LINEAR or isinstance(arguments.get("alpha"), complex):
        raise NoRule(f"the formula applies {op} to complex numbers, which has no rule")
    if arguments.get("dtype"):
        arguments["dtype"] = arguments["dtype"].to_real()

    def part(at: int) -> Tensor:
        def of(z: Any) -> Any:
            return z if z is None else _parts(z)[at]

        terms = {k: _pytree.tree_map(of, v) for k, v in arguments.items() if k in _TERMS}
        return _called(op, arguments | terms)

    return _whole(part(0), part(1))


def _in_place(name: str, given: Sequence[Any], named: dict[str, Any]) -> Tensor:
    target = named.pop("out", given[0])
    if name in ("copy", "fill", "zero"):
        result = 0 if name == "zero" else given[1]
    else:
        result = getattr(torch.ops.aten, name)(*given, **named)
    real, imaginary = _parts(result)
    if not target.is_complex():
        return target.copy_(real)
    places = torch.view_as_real(target.conj() if target.is_conj() else target)
    places[..., 0] = real
    places[..., 1] = -imaginary if target.is_conj() else imaginary
    return target


def _called(op: Any, arguments: Mapping[str, Any]) -> Tensor:
    """Through its packet, since a number may stand where this overload takes a tensor."""
    named = {each.name: arguments[each.name] for each in op._schema.arguments if each.kwarg_only}
    return op.overloadpacket(*(v for k, v in arguments.items() if k not in named), **named)
