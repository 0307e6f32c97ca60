"""At a kink or a tie several gradients are right, and a formula gives only one of them.

The others are found by nudging the inputs, in float64 and by far less than a kernel could tell.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree

from conformance.core.dtypes import is_float, rounded, widened
from conformance.frontends.aten.modes import LightDispatchMode
from conformance.frontends.aten.tensors import array_of
from conformance.kernels.gradients import GradientFormula
from conformance.search.judged import JudgedCase
from reference.numerics import FORMATS, Array

_NUDGE = 2.0**-40
_JUMP = 2.0**-20  # A smooth gradient changes by less than this share of itself.
_ROUNDINGS = 16  # Of a gradient that the formula did not take, and so has no bound.
_MANY_KINKS = 3  # Nudges meet few of their combinations, so the range is widened by so many times.
_ROUNDS, _IDLE_ROUNDS = 12, 3


@np.errstate(all="ignore")
def with_the_formulas_choices(formula: GradientFormula, judged: JudgedCase) -> tuple[Array, ...]:
    """The kernel's gradients, with the formula's in place of those that a kink makes right too."""
    outputs = judged.outcome.outputs
    if len(judged.measured) != len(outputs) or not all(is_float(each.dtype) for each in outputs):
        return outputs
    try:
        excused = _Kinks(formula, judged).excused()
    except (RuntimeError, TypeError, ValueError):  # The formula does not run in float64.
        return outputs
    return tuple(
        np.where(mask, rounded(answer.value, output.dtype.name), output)
        for mask, answer, output in zip(excused, judged.truth.answers, outputs, strict=True)
    )


@dataclass
class _Range:
    """The `jumps` of one gradient that nudges have shown, beside the kernel's `error`."""

    error: Array
    allowed: Array
    is_wrong: Array
    jumps: list[Array] = field(default_factory=list)

    def ends(self) -> tuple[Array, Array]:
        jumps = np.array(self.jumps)
        low, high = jumps.min(0, initial=0), jumps.max(0, initial=0)
        margin = (high - low) / 1024
        has_many = ((low + margin < jumps) & (jumps < high - margin)).any(0)
        spare = _MANY_KINKS * (high - low) * has_many
        return low - spare, high + spare

    def explained(self) -> Array:
        low, high = self.ends()
        return (
            (low < high) & (low - self.allowed <= self.error) & (self.error <= high + self.allowed)
        )

    def left(self) -> Array:
        return self.is_wrong & ~self.explained()


class _Kinks:
    def __init__(self, formula: GradientFormula, judged: JudgedCase) -> None:
        self._formula, self._inputs = formula, judged.truth.case.inputs
        self._rng = np.random.default_rng(0)
        self._reals = {
            name: widened(array).astype(np.float64)
            for name, array in self._inputs.items()
            if is_float(array.dtype) and name in formula.forward.tensors
        }
        self._function, self._parameters = formula.function, {}
        if formula.plan.parameters:
            module: Any = getattr(formula.function, "__self__", formula.function)
            self._function = copy.deepcopy(module).double()
            self._parameters = {k: self._function.get_parameter(k) for k in formula.plan.parameters}
        self._centre = self._gradients({})
        self._ranges = []
        for number, output in enumerate(judged.outcome.outputs):
            found, value = widened(output).astype(np.float64), judged.truth.answers[number].value
            bound = np.maximum(judged.truth.limits[number], 0)  # type: ignore[arg-type]
            allowed = bound + _ROUNDINGS * FORMATS[output.dtype.name].u * np.abs(found)
            error = np.where(np.isfinite(found), found - value, np.nan)
            self._ranges.append(_Range(error, allowed, ~judged.measured[number].conforms))

    def excused(self) -> list[Array]:
        for direction in self._plain_directions():
            self._nudge(direction)
        at_kinks = [np.any(each.jumps, axis=0) for each in self._ranges]
        if not any(map(np.any, at_kinks)):
            return at_kinks
        still_explaining = self._follow_the_kernel()
        if not self._keeps_the_total():
            return [np.zeros_like(each) for each in at_kinks]
        return [
            each.explained() | (each.is_wrong & (still_explaining and bool(np.any(each.jumps))))
            for each in self._ranges
        ]

    def _plain_directions(self) -> Iterator[dict[str, Array]]:
        outward = {name: np.where(x < 0, -1.0, 1.0) for name, x in self._reals.items()}
        for sign in (1, -1):
            yield {name: sign * self._scattered(name) for name in self._reals}
            yield {name: sign * self._scattered(name) * outward[name] for name in self._reals}
            yield self._random()
            # So that each operand of a maximum wins everywhere once.
            yield from ({name: sign * self._scattered(name)} for name in self._reals)

    def _follow_the_kernel(self) -> bool:
        """Lets the elements win on which the kernel is still wrong, since a tie may have thousands of
        sides. True if more and more of them were explained to the end.
        """
        fewest, idle = np.inf, 0
        for _ in range(_ROUNDS):
            left = [each.left() for each in self._ranges]
            count = sum(map(np.count_nonzero, left))
            fewest, idle = min(fewest, count), 0 if count < fewest else idle + 1
            if not count or idle == _IDLE_ROUNDS:
                return False
            pairs = zip(self._formula.plan.wanted, left, strict=False)
            direction = {name: mask * self._scattered(name) for name, mask in pairs}
            for each in (direction, {k: -v for k, v in direction.items()}, self._random()):
                self._nudge(each)
        return idle == 0

    def _keeps_the_total(self) -> bool:
        """The sides of a tie share one cotangent, so a kernel may not give all of it to each."""
        for jumps in zip(*(each.jumps for each in self._ranges), strict=True):
            if abs(_total(jumps)) > _JUMP * _total([*map(np.abs, jumps)]):
                return True
        errors = [each.error * each.is_wrong for each in self._ranges]
        return abs(_total(errors)) <= _total([each.allowed for each in self._ranges])

    def _scattered(self, name: str) -> Array:
        return self._rng.uniform(1, 2, self._reals[name].shape)

    def _random(self) -> dict[str, Array]:
        return {name: self._rng.standard_normal(x.shape) for name, x in self._reals.items()}

    def _nudge(self, direction: Mapping[str, Array]) -> None:
        gradients = self._gradients(direction)
        for each, nudged, centre in zip(self._ranges, gradients, self._centre, strict=True):
            jump = nudged - centre
            is_one = np.abs(jump) > _JUMP * (np.abs(nudged) + np.abs(centre)) + each.allowed / 64
            each.jumps.append(np.where(is_one, jump, 0))

    def _gradients(self, direction: Mapping[str, Array]) -> list[Array]:
        arrays = {
            k: widened(v).astype(np.float64) for k, v in self._inputs.items() if is_float(v.dtype)
        }
        arrays |= {k: np.asarray(arrays[k] + _step(arrays[k]) * v) for k, v in direction.items()}
        tensors = self._formula.tensors_like({**self._inputs, **arrays})
        with _InFloat64():
            found = self._formula.gradients(self._function, tensors, self._parameters, False)
        return [array_of(each) for each in found.values()]


def _total(arrays: Sequence[Array]) -> float:
    return float(sum(np.nansum(each) for each in arrays))


def _step(values: Array) -> Array:
    sizes = np.where(np.isfinite(values), np.abs(values), 0)
    return _NUDGE * np.where(sizes > 0, sizes, np.median(sizes[sizes > 0]) if sizes.any() else 1)


class _InFloat64(LightDispatchMode):
    """A formula's own casts would round a nudge away."""

    def __torch_dispatch__(self, op: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        if op.is_view:
            return op(*given, **(named or {}))
        given, named = _pytree.tree_map(_in_float64, (given, named or {}))
        return _pytree.tree_map(_in_float64, op(*given, **named))


def _in_float64(value: Any) -> Any:
    if isinstance(value, torch.dtype) and value.is_floating_point:
        return torch.float64
    return value.double() if torch.is_tensor(value) and value.is_floating_point() else value
