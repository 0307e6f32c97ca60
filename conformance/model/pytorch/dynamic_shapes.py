"""Reads dynamic_shapes, as torch.export takes them, beside the example that they describe."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.export import Dim

from conformance.backends.stages import StageError
from conformance.model.pytorch.nesting import items_of, step_to
from conformance.model.recording.dimensions import UNBOUNDED, Dimension, DynamicAxis

_HINT = type(Dim.AUTO)


@dataclass(frozen=True)
class DynamicShapes:
    """`code` spells them for torch.export. It is empty if none were given."""

    code: str = ""
    axes: tuple[DynamicAxis, ...] = ()
    dimensions: tuple[Dimension, ...] = ()


def read(given: Any, module: Any, example: Any, unpacking: str) -> DynamicShapes:
    """Raises `StageError` if they do not describe this example."""
    if given is None or (isinstance(given, Mapping | tuple | list) and not given):
        return DynamicShapes()
    args = () if unpacking == "**" else tuple(example) if unpacking else (example,)
    kwargs = dict(example) if unpacking == "**" else {}
    if callable(getattr(given, "dynamic_shapes", None)):  # A ShapesCollection, or AdditionalInputs.
        try:
            given = given.dynamic_shapes(module, args, kwargs)
        except Exception as error:
            raise _refusal(f"cannot be read: {error}") from None
    if not isinstance(given, Mapping | tuple | list):
        raise _refusal(f"must be a dict or a tuple, with an entry for each argument, not {given!r}")
    reader = _Reader()
    paths = [f"example[{at}]" if unpacking else "example" for at in range(len(args))]
    named = {key: _Argument(step_to("example", example, key, 0), kwargs[key]) for key in kwargs}
    try:
        bound = _signature(module).bind(*map(_Argument, paths, args), **named)
    except TypeError as error:
        raise StageError("load", f"the model fails on its example: forward() {error}") from None
    except ValueError:
        raise _refusal("need the signature of forward(), which this model does not show") from None
    code = reader.arguments(dict(bound.arguments), given)
    return DynamicShapes(code, *reader.concluded())


def _signature(module: Any) -> inspect.Signature:
    if not isinstance(module.forward, torch.ScriptMethod):
        return inspect.signature(module.forward)
    kind, names = inspect.Parameter.POSITIONAL_OR_KEYWORD, module.forward.schema.arguments[1:]
    return inspect.Signature([inspect.Parameter(each.name, kind, default=None) for each in names])


@dataclass(frozen=True)
class _Argument:
    path: str
    value: Any


def _refusal(text: str) -> StageError:
    return StageError("load", f"its dynamic_shapes {text}")


@dataclass
class _Reader:
    """Walks the example and the shapes together. Each step gives the code for what it has read."""

    axes: list[DynamicAxis] = field(default_factory=list)
    dimensions: dict[str, Dimension] = field(default_factory=dict)
    discrete: set[str] = field(default_factory=set)  # Tensors such as ids and masks.

    def arguments(self, bound: dict[str, Any], given: Any) -> str:
        """`*args` and `**kwargs` are one argument each, but may be given entry by entry."""
        last_name, last = list(bound.items())[-1]
        if isinstance(given, Mapping) and isinstance(last, dict) and last_name not in given:
            bound = {k: v for k, v in bound.items() if k != last_name} | last
        elif isinstance(last, tuple) and not isinstance(given, Mapping):
            at = len(bound) - 1
            if len(given) == at + len(last) and (len(last) > 1 or _is_axes(given[-1])):
                given = (*given[:at], tuple(given[at:]))
        codes = self._entries(bound, given, "the arguments of forward()")
        return _spelled(dict if isinstance(given, Mapping) else tuple, codes)

    def _entries(self, items: Mapping[Any, Any], given: Any, whose: str) -> dict[Any, str]:
        if given is None:
            given = dict.fromkeys(items)
        elif isinstance(given, tuple | list) and len(given) == len(items):
            given = dict(zip(items, given, strict=True))
        if not isinstance(given, Mapping) or given.keys() != items.keys():
            has = f"the keys {list(given)}" if isinstance(given, Mapping) else repr(given)
            wanted = f"an entry for each of {whose}, {list(items)}, with None for a static one"
            raise _refusal(f"must have {wanted}, and not {has}")
        return {key: self._value(items[key], given[key]) for key in items}

    def _value(self, argument: Any, given: Any) -> str:
        if not isinstance(argument, _Argument):
            items = items_of(argument) or {}
            return _spelled(type(argument), self._entries(items, given, "the further arguments"))
        path, value = argument.path, argument.value
        if isinstance(value, torch.Tensor):
            return self._tensor(path, value, given)
        if (inner := items_of(value)) is None:
            if given is not None and given != Dim.STATIC:
                raise _refusal(f"give {given!r} for {path}, but only a tensor's axes can vary")
            return "None"
        items = {
            key: _Argument(step_to(path, value, key, at), item)
            for at, (key, item) in enumerate(inner.items())
        }
        codes = self._entries(items, given, f"the items of {path}")
        if hasattr(value, "_fields"):
            return f"type({path})({', '.join(codes.values())})"
        return _spelled(type(value), codes)

    def _tensor(self, path: str, tensor: torch.Tensor, given: Any) -> str:
        rank, given = tensor.dim(), {} if given is None else given
        if isinstance(given, tuple | list) and len(given) == rank:
            given = dict(enumerate(given))
        if not isinstance(given, Mapping):
            wanted = f"a dict by axis, or an entry for each of its {rank} axes"
            raise _refusal(f"give {given!r} for {path}, which takes {wanted}")
        if bad := [at for at in given if type(at) is not int or not -rank <= at < rank]:
            shape = list(tensor.shape)
            raise _refusal(f"name the axis {bad[0]!r} of {path}, whose shape is {shape}")
        if not tensor.is_floating_point() or tensor.unique().numel() <= 2:
            self.discrete.add(path)
        codes = {
            at % rank: self._axis(path, at % rank, tensor.shape[at], given[at]) for at in given
        }
        return _spelled(dict, {at: code for at, code in codes.items() if code}).replace(
            "{}", "None"
        )

    def _axis(self, path: str, axis: int, length: int, given: Any) -> str:
        """Empty for a static one."""
        place = f"{path}.shape[{axis}]"
        if type(given) is int and given != length:
            raise _refusal(f"give {given} for {place}, which is {length}")
        if given is None or type(given) is int or _is_hint(given, "STATIC"):
            return ""
        times, plus = 1, 0
        if isinstance(given, str):
            found, code = Dimension(given, length), repr(given)
        elif isinstance(given, _HINT):
            found = Dimension(place, length, *_limits(given), False, _is_hint(given, "AUTO"))
            code = f"Dim.{given.type.name}" + f"({_bounds(given)})" * bool(_bounds(given))
        elif isinstance(given, Dim):
            root = getattr(given, "root", given)
            if root is not given:
                times, plus = given.fn(1) - given.fn(0), given.fn(0)
            least, most = _limits(root)
            least = max(least, -((plus - 1) // times))  # No axis is empty.
            found = Dimension(root.__name__, (length - plus) // times, least, most)
            code = f"Dim({', '.join(filter(None, [repr(root.__name__), _bounds(root)]))})"
            code = (
                f"{times} * " * (times > 1) + code + f" {'+-'[plus < 0]} {abs(plus)}" * bool(plus)
            )
        else:
            raise _refusal(f"give {given!r} for {place}, which takes a Dim, a name or None")
        least = getattr(getattr(given, "root", given), "min", 0) or 0
        if (length - plus) % times or not least <= found.size <= found.most:
            raise _refusal(f"give {code} for {place}, which is {length}")
        self._add(found, place)
        self.axes.append(DynamicAxis(path, axis, found.name, code, times, plus))
        return code

    def _add(self, found: Dimension, place: str) -> None:
        known = self.dimensions.setdefault(found.name, found)
        if known.size != found.size:
            both = f"{known.size}, and by {place} also {found.size}"
            raise _refusal(f"do not fit the example, in which {found.name} is {both}")
        self._narrow(found.name, found)

    def _narrow(self, name: str, other: Dimension) -> None:
        known = self.dimensions[name]
        least, most = max(known.least, other.least), min(known.most, other.most)
        self.dimensions[name] = replace(known, least=least, most=most)

    def concluded(self) -> tuple[tuple[DynamicAxis, ...], tuple[Dimension, ...]]:
        """A mask without a name of its own goes with what it masks, though a model may not insist."""
        named_first = sorted(self.axes, key=lambda a: not self.dimensions[a.dimension].is_named)
        found: list[DynamicAxis] = []
        for axis in named_first:
            if partner := next(self._partners(axis, found), None):
                self._narrow(partner.dimension, self.dimensions.pop(axis.dimension))
            found.append(replace(axis, dimension=partner.dimension) if partner else axis)
        return tuple(found), tuple(self.dimensions.values())

    def _partners(self, axis: DynamicAxis, others: Sequence[DynamicAxis]) -> Iterator[DynamicAxis]:
        own = self.dimensions[axis.dimension]
        for other in () if own.is_named else others:
            is_alike = (other.axis, other.times, other.plus) == (axis.axis, 1, 0)
            is_equal = is_alike and self.dimensions[other.dimension].size == own.size
            if is_equal and self.discrete & {axis.tensor, other.tensor}:
                yield other


def _is_hint(given: Any, kind: str) -> bool:
    return isinstance(given, _HINT) and given.type.name == kind


def _is_axes(given: Any) -> bool:
    entries = items_of(given)
    return entries is not None and any(isinstance(e, Dim | _HINT | str) for e in entries.values())


def _limits(dim: Any) -> tuple[int, int]:
    return max(dim.min or 0, 1), dim.max if isinstance(dim.max, int) else UNBOUNDED


def _bounds(dim: Any) -> str:
    limits = {"min": dim.min, "max": dim.max}
    return ", ".join(f"{word}={n}" for word, n in limits.items() if isinstance(n, int) and n)


def _spelled(kind: type, codes: Mapping[Any, str]) -> str:
    """torch.export takes a list for any container that is not Python's own."""
    if kind is dict:
        return f"{{{', '.join(f'{key!r}: {code}' for key, code in codes.items())}}}"
    listed = ", ".join(codes.values())
    return f"({listed}{',' * (len(codes) == 1)})" if kind is tuple else f"[{listed}]"
