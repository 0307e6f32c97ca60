"""Shadows that keep codes sharp. Beside its interval, they note two things of an element.

One that is near a tie has its choices, and an elementwise step is taken once for each of them. One that no
step has really rounded, as after a division by a power of two, is exact for a step that decides on it. For
other steps it keeps its error, which pays for the same steps in another order.
"""

import math
import weakref
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import torch

from conformance.frontends.aten.rules import moves
from conformance.frontends.aten.shadows import Shadows, Step, laid_in, seen_by, whole_numbers
from conformance.frontends.aten.tensors import Tensor, is_real, span_of, tensors_in
from reference.numerics import Array, Bounded, Tracked
from reference.numerics.choices import Choices, Listed, among, in_one_table, listed, ways_of
from reference.numerics.quick import in_shape, record

_DECIDING = {"floor", "ceil", "trunc", "round", "frexp", "view"}
_SELECTING = {"abs", "neg", "where", "masked_fill", "maximum", "minimum", "copysign"}
_SELECTING |= {"clamp", "clamp_min", "clamp_max", "clone", "copy", "_to_copy"}
_SCALING = {"mul", "div"}
_ADDING = {"add", "sub", "rsub"}
_POWERS = {"exp2", "pow", "log2", "reciprocal"}
_ELEMENTWISE = _SELECTING | _SCALING | _ADDING | _POWERS | (_DECIDING - {"frexp"})
_ELEMENTWISE |= {
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "sign",
    "signbit",
    "floor_divide",
    "remainder",
    "fmod",
}
_ELEMENTWISE |= {f"bitwise_{op}" for op in ("and", "or", "xor", "not", "left_shift", "right_shift")}
_ELEMENTWISE |= {"__lshift__", "__rshift__"}
_MOST_COMBINATIONS = 1 << 21  # In one step. Past that, the intervals must do.


@record
class _Noted(Tracked):
    _: KW_ONLY
    choices: Choices | None
    unrounded: Array | None


@dataclass(frozen=True)
class ChoiceShadows(Shadows):
    """Both notes are kept by storage."""

    lists: MutableMapping[Any, Choices] = field(default_factory=weakref.WeakKeyDictionary)
    unrounded: MutableMapping[Any, Array] = field(default_factory=weakref.WeakKeyDictionary)

    def choices(self, tensor: Tensor) -> Choices | None:
        found = self.lists.get(tensor.untyped_storage())
        return found and Choices(seen_by(tensor, found.rows), found.table)

    def for_a_decision(self, tensor: Tensor) -> Tracked:
        return self._deciding.read(tensor)

    def qualified(self, answer: Bounded, tensor: Tensor) -> Bounded:
        choices = self.choices(tensor)
        return among(answer, choices, self.precision(tensor.dtype)) if choices else answer

    def derived(self, step: Step) -> Sequence[Tracked]:
        decides = step.name in _DECIDING or len(step.whole_results) == len(step.dtypes)
        results = step.on(self._deciding if decides else self)
        if len(results) != 1 or results[0].is_exact:
            return results
        (found,) = results
        if decides and not (np.any(found.radius) or np.any(found.likely)):
            return [Tracked(found.value, found.p)]
        choices = found.choices if isinstance(found, Listed) else None
        if step.name in _ELEMENTWISE and (more := self._each_way(step, found)):
            found = listed(found, choices := more.over(choices))
        unrounded = None if decides else self._unrounded(step, found)
        return [_noted(found, choices, unrounded)]

    def note_whole_op(self, name: str, operands: Sequence[Tensor], result: Tensor) -> None:
        if name in _SCALING and len(operands) == 2:
            step = Step(name, dict(zip(("self", "other"), operands, strict=True)), lambda _: ())
            found = self.read(result)
            self.write(result, _noted(found, None, self._unrounded(step, found)))

    def write(self, tensor: Tensor, found: Tracked) -> None:
        choices = found.choices if isinstance(found, Listed | _Noted) else None
        unrounded = found.unrounded if isinstance(found, _Noted) else None
        is_noted = isinstance(found, Listed | _Noted)
        super().write(tensor, Tracked(*_own(found)) if is_noted else found)
        storage = tensor.untyped_storage()
        before = self.unrounded.pop(storage, None)
        has_any = before is not None or unrounded is not None
        if has_any and (flat := laid_in(tensor, before, unrounded, False)).any():
            self.unrounded[storage] = flat
        older = self.lists.pop(storage, None)
        if every := [each for each in (older, choices) if each]:
            rows, table = in_one_table(every)
            flat = laid_in(tensor, rows[0] if older else None, rows[-1] if choices else None, -1)
            if (flat >= 0).any():
                self.lists[storage] = Choices(flat, table)

    @property
    def _deciding(self) -> Shadows:
        return _Deciding(self.like, self.flat, true=self) if self.unrounded else self

    def _unrounded(self, step: Step, found: Tracked) -> Array | None:
        operands = _operands(step)
        noted = [each.untyped_storage() in self.unrounded for each in operands]
        if step.name in _SCALING | _ADDING | _POWERS or _is_cast(step):
            pairs = zip(operands, noted, strict=True)
            is_worth = all(is_noted or self._is_mostly_exact(each) for each, is_noted in pairs)
            return _rounds_nothing(step, found, self._deciding, self) if is_worth else None
        if any(noted) and (step.name in _SELECTING or step.name in moves.RULES):
            return in_shape(np.asarray(step.on(self._deciding)[0].radius == 0), found.shape)
        return None

    def _is_mostly_exact(self, tensor: Tensor) -> bool:
        flat = self.flat.get(tensor.untyped_storage())
        return flat is None or _is_mostly(np.logical_not, flat.radius)

    def _each_way(self, step: Step, found: Tracked) -> Choices | None:
        operands = {id(each): each for each in _operands(step)}
        lists = {key: self.choices(each) for key, each in operands.items()}
        is_whole = not is_real(step.dtypes[0])
        where = np.zeros(found.shape, bool)
        for key, each in operands.items():
            if choices := lists[key]:
                where |= choices.rows >= 0
            if (
                is_whole
                and step.dtypes[0] != torch.bool
                and self.has(each)
                and not is_real(each.dtype)
            ):
                where |= self.read(each).radius > 0
        if not where.any():
            return None
        ways = {
            key: ways_of(self._deciding.read(each), lists[key], where, _span(each))
            for key, each in operands.items()
        }
        counts = [each.shape[1] for each in ways.values()]
        shape = (int(np.count_nonzero(where)), *counts)
        if math.prod(shape) > _MOST_COMBINATIONS:
            return None
        given = {
            key: each.reshape(shape[0], *(n if axis == at else 1 for axis, n in enumerate(counts)))
            for at, (key, each) in enumerate(ways.items())
        }
        results = _taken(step, _Given(self.like, given=given))
        return Choices.of(
            where, results.moved(lambda a: np.broadcast_to(a, shape).reshape(shape[0], -1))
        )


def _noted(found: Tracked, choices: Choices | None, unrounded: Array | None) -> Tracked:
    if choices is None and (unrounded is None or not unrounded.any()):
        return found
    return _Noted(*_own(found), choices=choices, unrounded=unrounded)


def _own(x: Tracked) -> tuple[Any, ...]:
    return x.value, x.p, x.radius, x.likely, x.sources, x.draws, x.addends


def _span(tensor: Tensor) -> tuple[int, int] | None:
    return None if is_real(tensor.dtype) else span_of(tensor.dtype)


def _operands(step: Step) -> list[Tensor]:
    return tensors_in(step.arguments["src"] if step.name == "copy" else dict(step.arguments))


def _is_cast(step: Step) -> bool:
    return step.name in ("_to_copy", "copy")


def _taken(step: Step, ways: Shadows) -> Tracked:
    (found,) = step.on(ways)
    if not is_real(step.dtypes[0]):
        return whole_numbers(found)
    if not (step.name in _ADDING | _POWERS or _is_cast(step)) or step.whole_results:
        return found
    # A sum of reals may be part of a chain, whose other orders a single way knows nothing of.
    exact = _rounds_nothing(step, found, ways, ways)
    radius, likely = (
        np.where(exact, 0, np.inf if step.name in _ADDING else each)
        for each in (found.radius, found.likely)
    )
    return found.but(radius=radius, likely=likely)


def _rounds_nothing(step: Step, found: Tracked, deciding: Shadows, plain: Shadows) -> Array:
    """Casts, sums of whole numbers, powers of two and their logarithms, and data that such a power scales."""
    names = ("src",) if step.name == "copy" else ("self", "other", "exponent")
    given = [step.arguments[name] for name in names if name in step.arguments]
    operands = [
        deciding.read(each) if torch.is_tensor(each) else Tracked.constant(found.p, each)
        for each in given
    ]
    a, b = operands[0].value, operands[-1].value
    if _is_cast(step):
        exact: Any = True
    elif step.name in _ADDING:
        exact = step.arguments["alpha"] == 1 and _are_whole(a, b, 2.0**found.p.storage.digits)
    elif step.name in _POWERS:
        is_of_two = step.name == "exp2" or _is_power_of_two(a)
        exact = is_of_two & (step.name in ("log2", "reciprocal") or b == np.rint(b))
    else:
        scales = [_is_mostly(_is_power_of_two, each) and _is_power_of_two(each) for each in (a, b)]
        exact = scales[0] & scales[1]
        for at in (0, 1) if step.name == "mul" else (0,):
            # A constant or a scale may be taken as its reciprocal, however round the data happen to be.
            is_data = torch.is_tensor(given[at]) and operands[at].shape == found.shape
            if is_data and np.any(scales[1 - at]):
                exact = exact | (scales[1 - at] & (plain.read(given[at]).radius == 0))
    if not np.any(exact):
        return np.zeros(found.shape, bool)
    for each in operands:
        exact = exact & (each.radius == 0)
    return np.asarray(exact & found.p.storage.holds(found.value) & np.isfinite(found.likely))


def _is_mostly(test: Callable[[Array], Array], values: Array) -> bool:
    """By its first few. Ordinary data are not worth a closer look."""
    first = np.asarray(values).flat[:256]
    return bool(2 * np.count_nonzero(test(first)) >= first.size)


def _are_whole(a: Array, b: Array, most: float) -> Array | bool:
    def is_whole(values: Array) -> Array:
        return np.asarray((values == np.rint(values)) & (np.abs(values) <= most))

    return _is_mostly(is_whole, a) and _is_mostly(is_whole, b) and is_whole(a) & is_whole(b)


def _is_power_of_two(values: Array) -> Array:
    return np.asarray(np.abs(np.frexp(values)[0]) == 0.5)


@dataclass(frozen=True, kw_only=True)
class _Deciding(Shadows):
    """Gives no error to what was not really rounded."""

    true: ChoiceShadows

    def choices(self, tensor: Tensor) -> Choices | None:
        return self.true.choices(tensor)

    def read(self, tensor: Tensor) -> Tracked:
        found = super().read(tensor)
        if (flat := self.true.unrounded.get(tensor.untyped_storage())) is None:
            return found
        if (exact := seen_by(tensor, flat)).all():
            return Tracked(found.value, found.p)
        return found.but(
            radius=np.where(exact, 0, found.radius), likely=np.where(exact, 0, found.likely)
        )


@dataclass(frozen=True, kw_only=True)
class _Given(Shadows):
    """Gives a rule the ways of each operand, by its `id`, on an axis of its own."""

    given: Mapping[int, Tracked]

    def read(self, tensor: Tensor) -> Tracked:
        return self.given[id(tensor)]
