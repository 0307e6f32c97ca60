"""Turns a function that derives answers and bounds into the public `reference.<op>`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from reference.numerics.answers import Answer, Bounded, Discrete
from reference.numerics.precision import Array, Precision

REQUIRED = inspect.Parameter.empty


class Derived(Protocol):
    """A tracked array, which belongs to the layer above."""

    @property
    def value(self) -> Array: ...

    def bounded(self) -> Bounded: ...


Output = Answer | Derived


class Definition:
    """Decorates `derive(precision, *inputs, **attributes)`, whose signature is the op's."""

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
        if precision.calls is not None:
            precision.calls.append((self.name, inputs, named))
        with np.errstate(all="ignore"):
            return self._derive(precision, *inputs, **named)

    def answers(self, precision: Precision, /, *inputs: Any, **named: Any) -> tuple[Answer, ...]:
        """What a kernel of this precision may return, for each output."""
        return tuple(map(answer_of, each_of(self.formula(precision, *inputs, **named))))


def each_of(found: Output | tuple[Output, ...]) -> tuple[Output, ...]:
    return found if isinstance(found, tuple) else (found,)


@np.errstate(all="ignore")
def answer_of(output: Output) -> Answer:
    return output if isinstance(output, Bounded | Discrete) else output.bounded()


def _plain(value: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return np.array(value, np.float64 if value.dtype.kind == "f" else value.dtype)
