"""Turns a function that derives answers and bounds into the public `reference.<op>`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from reference.numerics import domain
from reference.numerics.answers import Answer, Bounded, Discrete
from reference.numerics.named import either, narrowed, or_not_finite, picked, wide
from reference.numerics.precision import Array, Precision
from reference.numerics.summation import SIGMAS
from reference.numerics.tracked import Tracked, settled, unrounded

REQUIRED = inspect.Parameter.empty


Output = Answer | Tracked


class Definition:
    """Decorates `derive(precision, *inputs, **attributes)`, whose signature is the op's."""

    _derive_integers: Callable[..., Any] | None = None

    def __init__(self, derive: Callable[..., Output | tuple[Output, ...]]) -> None:
        functools.update_wrapper(self, derive)
        self.name = derive.__name__
        self._derive = derive
        parameters = list(inspect.signature(derive).parameters.values())[1:]
        self.__signature__ = inspect.Signature(parameters)
        self.inputs = {p.name: p.default for p in parameters if p.kind is not p.KEYWORD_ONLY}
        self.attributes = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        found = self.formula(Precision.of("float64"), *inputs, **named)
        values = tuple(_plain(output.value) for output in each_of(found))
        return values if len(values) > 1 else values[0]

    def __repr__(self) -> str:
        return f"<reference.{self.name}>"

    def formula(self, precision: Precision, /, *inputs: Any, **named: Any) -> Any:
        """What `derive` returns. An op on tracked arrays also takes them, and so can be one step of more."""
        with np.errstate(all="ignore"):
            if (
                "float32-steps" not in precision.declared
                or precision.storage is precision.accumulator
            ):
                return self._derive(precision, *inputs, **named)
            plain = replace(precision, declared=precision.declared.replace("float32-steps", ""))
            usual, fine = (self._derive(p, *inputs, **named) for p in (plain, wide(plain)))
            found = tuple(map(_tighter, each_of(usual), each_of(fine), repeat(precision)))
            return found if isinstance(usual, tuple) else found[0]

    def answers(self, precision: Precision, /, *inputs: Any, **named: Any) -> tuple[Answer, ...]:
        """What a kernel of this precision may return, for each output."""
        if self._derive_integers and _are_integers(
            [*inputs, *(named[k] for k in self.inputs if k in named)]
        ):
            found: Sequence[Any] = each_of(self.on_integers(*inputs, **named))
            return tuple(x if isinstance(x, Discrete) else Bounded.exact(x) for x in found)
        return tuple(map(answer_of, each_of(self.formula(precision, *inputs, **named))))

    def for_integers(self, derive: Callable[..., Any]) -> None:
        """Decorates `derive(*inputs, **attributes)`, the same op on arrays of integers."""
        self._derive_integers = derive

    def on_integers(self, *inputs: Any, **named: Any) -> Any:
        """The exact result, in the inputs' dtype. One of several right answers is a `Discrete`."""
        if self._derive_integers is None:
            raise ValueError(f"{self.name} takes no integers")
        given = self.__signature__.bind(*inputs, **named)
        given.apply_defaults()
        arrays = [*map(np.asarray, given.args)]
        domain.require(_are_integers(arrays), f"{self.name} must be given integers alone")
        with np.errstate(all="ignore"):
            found = self._derive_integers(*arrays, **given.kwargs)
        return found if isinstance(found, tuple) else np.asarray(found)


class ByHand(Definition):
    """An op whose bound is derived by hand, for exact inputs. Given tracked ones, it is a step too."""

    def formula(self, precision: Precision, /, *inputs: Any, **named: Any) -> Any:
        given = dict(zip(self.inputs, inputs, strict=False)) | named
        tracked = {name: x for name, x in given.items() if isinstance(x, Tracked)}
        if not tracked:
            return super().formula(precision, **given)
        domain.require(all(x.is_exact for x in tracked.values()), "its input must be known exactly")
        given |= {name: x.value for name, x in tracked.items()}
        p = replace(precision, long_sums=[])
        worst = likely = super().formula(p, **given)
        if p.long_sums:
            likely = super().formula(replace(p, likely=True), **given)
        return _as_a_step(worst, likely, precision) if isinstance(worst, Bounded) else worst


@np.errstate(all="ignore")
def _as_a_step(worst: Bounded, likely: Bounded, p: Precision) -> Tracked:
    """The second's bound counts what honest rounding gives of a long sum, at 6 deviations. Of a
    single rounding it is only 2 deviations, so further steps start from that.
    """
    answer = replace(worst, likely=np.fmin(likely.bound, worst.bound) / SIGMAS * (1 + 2.0**-40))

    def step(each: Bounded, deviation: Array) -> Tracked:
        radius = np.where(np.isfinite(each.value), each.bound, 0)
        found = Tracked(
            np.asarray(each.value), p, radius, np.fmin(deviation, radius), frozenset([object()])
        )
        return or_not_finite(found, np.logical_or(each.overflows, each.indeterminate))

    others = (step(each, each.bound) for each in worst.alternatives())
    return either(step(worst, likely.bound / 2), *others).but(stated=lambda: answer)


def with_inherited(own: Tracked, passed_on: Tracked) -> Tracked:
    """A result for exact operands, with what the real operands' errors `passed_on` to it."""
    radius, likely = own.radius + passed_on.radius, own.likely + passed_on.likely
    return settled(unrounded(own.value, radius, likely, (own, passed_on)))


def _are_integers(inputs: Sequence[Any]) -> bool:
    return all(isinstance(x, np.ndarray) and x.dtype.kind in "iu" for x in inputs)


def _tighter(usual: Output, fine: Output, p: Precision) -> Output:
    """`fine` took its steps in float32. An op of one step gains nothing by that."""
    if isinstance(usual, Tracked) and isinstance(fine, Tracked):
        fine = narrowed(fine, p)
        gains = np.isfinite(fine.likely) & ((fine.radius < usual.radius) | np.isinf(usual.likely))
        found = picked(gains, fine, usual) if np.any(gains) else usual
        return found.but(p=p, stated=found.stated)
    if isinstance(usual, Bounded) and isinstance(fine, Bounded) and fine.value.dtype.kind == "f":
        return _in_the_dtype(fine, usual, p)
    return usual


@np.errstate(all="ignore")
def _in_the_dtype(fine: Bounded, usual: Bounded, p: Precision) -> Bounded:
    """Each of its right answers may be one ULP off."""
    bound = fine.bound + 2 * p.u * (np.abs(fine.value) + fine.bound) + p.tiny
    return replace(
        fine,
        bound=np.where(fine.value == usual.value, np.fmin(bound, usual.bound), bound),
        alternatives=lambda: [_in_the_dtype(each, usual, p) for each in fine.alternatives()],
    )


def each_of(found: Output | tuple[Output, ...]) -> tuple[Output, ...]:
    return found if isinstance(found, tuple) else (found,)


@np.errstate(all="ignore")
def answer_of(output: Output) -> Answer:
    return output if isinstance(output, Bounded | Discrete) else output.bounded()


def _plain(value: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return np.array(value, np.float64 if value.dtype.kind == "f" else value.dtype)
