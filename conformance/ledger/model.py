"""A description of what a kernel computes, which an entry can change to describe a fault."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.judging.judge import Truth
from reference.numerics import Answer, Array, Bounded, Precision, Tracked, read
from reference.numerics.definition import answer_of, each_of


@dataclass(frozen=True)
class Model:
    """`faults` names what earlier models changed, for one that works the whole result out afresh.

    `read` brings an output of the wrong shape to the shape of the answer to `case`.
    """

    case: Case
    precision: Precision
    derive: Callable[[Case, Precision], tuple[Answer, ...]] = Case.answers
    faults: frozenset[str] = frozenset()
    read: Callable[[Array], Array] | None = None

    def computing(self, formula: Callable[[Case, Precision], Any]) -> "Model":
        """By another formula, which gives an output or a tuple of them, as a reference does."""
        return replace(
            self, derive=lambda case, p: tuple(map(answer_of, each_of(formula(case, p))))
        )

    def revised(self, change: Callable[[Case, Precision, Bounded], Bounded]) -> "Model":
        """With this change to each output that is not a selection."""
        return self.computing(
            lambda case, p: tuple(
                change(case, p, each) if isinstance(each, Bounded) else each
                for each in self.derive(case, p)
            )
        )

    def widened(self, by: Callable[[Case, Precision, Bounded], Array | float]) -> "Model":
        return self.revised(
            lambda case, p, each: replace(each, bound=each.bound + by(case, p, each))
        )

    def with_attributes(self, **attrs: Any) -> "Model":
        return replace(self, case=changed(self.case, **attrs))

    def with_inputs(self, **inputs: Array) -> "Model":
        return replace(self, case=self.case.with_inputs(**inputs))

    def read_by(self, read: Callable[[Array], Array]) -> "Model":
        return replace(self, read=read)

    def answer(self, case: Case, p: Precision, **attrs: Any) -> Bounded:
        """The first output, with some attributes changed."""
        found = self.derive(changed(case, **attrs), p)[0]
        assert isinstance(found, Bounded)
        return found

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """That of the first output."""
        return self.truth().answers[0].value.shape

    def truth(self) -> Truth:
        return Truth(self.case, self.precision, self.derive(self.case, self.precision))


_Function = Callable[..., Any]


def describing(given: int) -> Callable[[_Function], Callable[[_Function], _Function]]:
    """Turns `apply(model, function)` into a decorator that makes a model of such a function.

    `apply` passes the function its first `given` arguments, and a ledger entry the others.
    """

    def decorate(apply: _Function, function: _Function) -> _Function:
        def fault(model: Model, **parameters: Any) -> Model:
            return apply(model, functools.partial(function, **parameters))

        first, _ = inspect.signature(fault).parameters.values()
        own = list(inspect.signature(function).parameters.values())[given:]
        vars(fault)["__signature__"] = inspect.Signature([first, *own])
        return functools.wraps(function)(fault)

    return lambda apply: functools.partial(decorate, apply)


# For a function of (case, p) that works the result out afresh.
formula = describing(2)(Model.computing)
# For one of (model, case, p) that builds on what the model computed so far.
revision = describing(3)(lambda model, f: model.computing(functools.partial(f, model)))
# For one of (case, p, answer) that changes each real output.
changed_answer = describing(3)(Model.revised)
# For one of the same that gives how much further each may err.
further_error = describing(3)(Model.widened)
# For one of (model, output) that brings an output of the wrong shape to the right one.
misshapen = describing(2)(lambda model, f: model.read_by(functools.partial(f, model)))


def changed(case: Case, **attrs: Any) -> Case:
    return replace(case, attrs={**case.attrs, **attrs})


def in_dtype(dtype: str, number: Array | float) -> Array:
    return widened(rounded(number, dtype))


def narrower(p: Precision, dtype: str) -> Precision:
    return replace(Precision.of(dtype), work=p.work)


def real(case: Case, p: Precision, name: str = "input") -> Array:
    return p.real(name, case.inputs[name])


def tracked(case: Case, p: Precision, name: str = "input") -> Tracked:
    return read(p, name, case.inputs[name])


def formula_of(case: Case, p: Precision, **changes: Any) -> Any:
    """The case's own reference, with some inputs or attributes changed."""
    return case.op.definition.formula(p, **{**case.inputs, **case.attrs, **changes})


def any_of(answers: Iterable[Bounded]) -> Bounded:
    """An answer that each of these meets, and nothing in between."""
    first, *rest = answers
    others = [*first.alternatives(), *rest, *(a for each in rest for a in each.alternatives())]
    return replace(first, alternatives=lambda: others)
