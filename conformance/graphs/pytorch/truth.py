"""What a program may give, whatever an honest compiler or exporter has made of it."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from conformance.backends.torch.programs import Script
from conformance.core.case import Case
from conformance.core.dtypes import FLOATS, numpy_dtype, rounded
from conformance.core.graph_case import GraphCase
from conformance.core.op import Input, Op
from conformance.frontends.aten.call import Call, Rule
from conformance.frontends.aten.evaluation import Course, evaluated
from conformance.frontends.aten.rules import RULES
from conformance.frontends.aten.shadows import Shadows
from conformance.frontends.aten.tensors import Tensor, dtype_of
from conformance.graphs.pytorch.sizes import other_sizes
from conformance.graphs.pytorch.source import source, written
from conformance.graphs.pytorch.steps import Steps
from conformance.graphs.trials import Expectation
from conformance.judging.judge import Truth
from reference.numerics import Answer, Array, Definition, Precision, Tracked
from reference.numerics.definition import REQUIRED
from reports.format.graphs import GraphNode

# An optimiser may regroup these, as when it turns (x + a)·b into x·b + a·b. That moves the result
# as a few roundings of their operands would.
_REGROUPED = ("add", "sub", "rsub", "mul", "sum", "mean", "cumsum", "mm", "bmm", "mv", "dot")
_ROUNDINGS = 2


class _Regrouped(Call):
    def tracked(self, value: Tensor | float, p: Precision | None = None) -> Tracked:
        x = super().tracked(value, p)
        if not self.dtype.is_floating_point:
            return x
        return x.within(_ROUNDINGS * x.p.u * x.size + np.minimum(x.size, x.p.tiny))


def _regrouping(rule: Rule) -> Rule:
    return lambda call: rule(_Regrouped(call.op, call.arguments, call.shadows, call.dtype))


_RULES = RULES | {name: _regrouping(RULES[name]) for name in _REGROUPED}


class _TrueSteps(Steps):
    """Each tensor has a shadow, so that our rules and not eager's kernels answer for integers too.

    `values` has what each held when it was made.
    """

    def __init__(self, given: Mapping[str, Array], like: Precision) -> None:
        super().__init__(given)
        self.values, self._shadows = dict(given), Shadows(like)
        for tensor in self.tensors.values():
            self._shadow(tensor)

    def add(self, node: GraphNode) -> None:
        super().add(node)
        for name in filter(None, node.outputs):
            found = self._shadow(tensor := self.tensors[name])
            is_open = not tensor.is_floating_point() and np.any(found.radius)
            if is_open or not np.isfinite(found.likely).all() or np.isnan(found.value).any():
                raise ValueError(f"{name} is undefined, or depends on how a step is rounded")
            self.values[name] = rounded(found.value, dtype_of(tensor.dtype))

    def answers(self, names: tuple[str, ...]) -> tuple[Answer, ...]:
        return self._evaluated(lambda: [self.tensors[name] for name in names])

    def _execute(self, line: str, names: dict[str, Any]) -> None:
        self._evaluated(functools.partial(super()._execute, line, names))

    def _evaluated(self, step: Callable[[], Any]) -> tuple[Answer, ...]:
        return evaluated(step, {}, bool, self._shadows, _RULES, Course(), False).answers

    def _shadow(self, tensor: Tensor) -> Tracked:
        if not self._shadows.has(tensor):
            count = tensor.untyped_storage().nbytes() // tensor.element_size()
            own = self._shadows.read(tensor.as_strided([count], [1], 0))
            if tensor.dtype in (torch.int64, torch.uint64) and np.any(own.size >= 2**53):
                raise ValueError("a program's whole numbers must stay below 2⁵³")
            self._shadows.flat[tensor.untyped_storage()] = own.moved(np.array)
        return self._shadows.read(tensor)


class _WholeProgram(Definition):
    def __init__(self, case: GraphCase) -> None:
        self.name, self.case = "program", case
        self.inputs, self.attributes = dict.fromkeys(case.given, REQUIRED), {}

    def answers(self, precision: Precision, /, *inputs: Any, **named: Any) -> tuple[Answer, ...]:
        return _taken(self.case, named, precision).answers(self.case.outputs + written(self.case))


def expected(case: GraphCase, precision: str = "") -> Expectation:
    """The answers are the outputs, and then what it has `written` to. Raises `ValueError`."""
    texts = source(case), source(case, clones=True)
    for name in (each for each in case.constants if hasattr(torch.nn.Module(), each)):
        raise ValueError(f"a module's buffer cannot be named {name!r}")
    steps, writes = _taken(case, case.given, Precision.of(FLOATS[0], precision)), written(case)
    answers = steps.answers(case.outputs + writes)
    names = dict(enumerate([*case.outputs, *(f"{name} after the call" for name in writes)]))
    op = Op(_WholeProgram(case), dict.fromkeys(case.given, Input()), (), lambda draw: {})
    reals = [each.dtype for each in answers if each.dtype in FLOATS] or [FLOATS[0]]
    widest = Precision.of(max(reals, key=lambda name: numpy_dtype(name).itemsize), precision)
    as_op = Case(op, case.dtype if case.dtype in FLOATS else FLOATS[0], case.given, {})
    truth = Truth(as_op, widest, answers, names=names if len(names) > 1 else {})
    example, axes = other_sizes(case, steps.values)
    script = Script(*texts, case.inputs, case.constants, writes, case.axes, example)
    return Expectation(case, truth, script, lambda: steps.values, axes)


@np.errstate(all="ignore")
def _taken(case: GraphCase, given: Mapping[str, Array], like: Precision) -> _TrueSteps:
    steps = _TrueSteps(given, like)
    for node in case.nodes:
        steps.add(node)
    return steps
