"""Compiles a run of a model's calls by itself, and judges it as a formula on the values that reach it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from conformance.frontends.aten.tensors import tensors_in
from conformance.kernels.expectation import Expected, expected_of
from conformance.kernels.formula import Formula
from conformance.kernels.wording import explanation
from conformance.ledger.matching import Ledger
from conformance.model.compiled import running, script
from conformance.model.compiled.graphs import Function, GraphRun, copied, graph_runs
from conformance.model.compiled.records import Subject, WrongCalls
from conformance.model.errors import in_full
from conformance.search.judged import JudgedCase


@dataclass(frozen=True)
class _Part:
    """The calls of a run that lie in one graph."""

    subject: Subject
    function: Function
    arguments: Sequence[Any]

    def formula(self, *arguments: Any) -> list[Any]:
        """With a further step, a single op is held to no more than it is inside the model."""
        return [each.clone() for each in tensors_in(self.function.call(*arguments))]

    @functools.cached_property
    def _expected(self) -> Expected:
        declared = self.subject.setup.precision
        return expected_of(self.formula, self.arguments, {}, self.arguments, declared)

    def _written(self, arguments: Sequence[Any]) -> list[Any]:
        named = Formula(self.formula, arguments, {}).tensors
        return [named[name] for name in self._expected.evaluation.written]

    @property
    def written_places(self) -> list[int]:
        written = [*map(id, self._written(self.arguments))]
        return [at for at, each in enumerate(self.arguments) if id(each) in written]

    def objection(self, compiler: str) -> str:
        """What is wrong with its results; empty if nothing is, or if that cannot be told."""
        try:
            expected = self._expected
        except ValueError:
            return ""
        try:
            judged = self._judged(expected, self._built(compiler))
        except torch._dynamo.exc.TorchDynamoException:
            return ""
        except Exception as error:
            return f"exception: {in_full(error)}"
        return explanation(judged)[1] if judged.parts else ""

    def _built(self, compiler: str) -> Callable[..., Any]:
        torch.compiler.reset()
        call = self.function.call
        return (
            torch.compile(call, backend=compiler, dynamic=self.subject.is_dynamic)
            if compiler
            else call
        )

    def _judged(self, expected: Expected, function: Callable[..., Any]) -> JudgedCase:
        arguments = copied(self.arguments)
        result = tensors_in(function(*arguments))
        outcome = expected.outcome(result, self._written(arguments))
        return JudgedCase.of(expected.truth, outcome, Ledger())


def count(subject: Subject) -> int:
    return sum(len(each.calls) for each in graph_runs(subject))


def _pieces(subject: Subject, run: range) -> Iterator[tuple[GraphRun, range]]:
    start = 0
    for graph in graph_runs(subject):
        if own := range(max(run.start - start, 0), min(run.stop - start, len(graph.calls))):
            yield graph, own
        start += len(graph.calls)


def objection(subject: Subject, run: range) -> str:
    """`run` counts the calls of all graphs in turn."""
    for graph, own in _pieces(subject, run):
        # A run may hold only the start or the end of a block that changes these modes.
        with running.as_users_run(subject), torch.autocast("cpu", enabled=False):
            if found := _Part(subject, *graph.cut(own)).objection(subject.compiler):
                return found
    return ""


def described(subject: Subject, run: range, detail: str) -> WrongCalls:
    """Of a run that is wrong, and lies in one graph."""
    graph, own = next(_pieces(subject, run))
    calls = tuple(graph.calls[own.start : own.stop])
    with running.as_users_run(subject), torch.autocast("cpu", enabled=False):
        part = _Part(subject, *graph.cut(own))
        is_eager_wrong = not subject.compiler or bool(part.objection(""))
        source = script.with_places(part.function.source, calls)
        text, file = script.saved(subject, source, part.arguments, part.written_places)
    return WrongCalls(calls, detail, is_eager_wrong, text, file)
