"""Shadows for a deep formula: each tensor has its true values, and those of a few shaken runs.

All runs take each step together, so they follow one path through the formula, and hold no more tensors
than it does. Whole numbers have no runs. The rule that chooses them is given its operands' spread, and
leaves a choice open where it is near a tie.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from conformance.core.dtypes import dtype_under
from conformance.frontends.aten.rules import moves, norms, products
from conformance.frontends.aten.shadows import Shadows, Step
from conformance.frontends.aten.tensors import Tensor, tensors_in
from reference.numerics import Array, Bounded, Precision, sampling
from reference.numerics.quick import record, some
from reference.numerics.summation import SIGMAS
from reference.numerics.tracked import NONE, Tracked, finite

_ADDITIONS = {"add", "sub", "rsub"}
# These have no corner that a run could miss. A difference has one: in the runs, an error cancels against
# itself, but a kernel may work a value out anew for each of its uses.
_SMOOTH = {*moves.RULES, *norms.RULES, *products.RULES}
_SMOOTH |= {"mul", "neg", "sum", "mean", "cumsum", "clone", "copy", "_to_copy", "avg_pool2d"}
_SMOOTH |= {"var", "std", "var_mean", "std_mean", "linalg_vector_norm", "_adaptive_avg_pool2d"}
_ONLY_ROUND = {*products.RULES, "mul", "div", "_to_copy", "sum", "mean"}
_GATED = {"gelu", "silu", "mish", "hardswish"}
_SOFTMAX = {"_softmax", "_safe_softmax"}
_LOG_OF_SUM = {"_log_softmax", "logsumexp"}


@record
class _Shaken(Tracked):
    """A step's result. It keeps only those errors that its runs cannot show."""

    runs: Sequence[Array] = ()


@dataclass(frozen=True)
class SampledShadows(Shadows):
    """The noise comes from a fixed seed."""

    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    alike: dict[int, tuple[Tensor, Array]] = field(default_factory=dict)  # For the present step.

    @cached_property
    def _runs(self) -> list["_Run"]:
        plain, count = replace(self.like, values_only=True), sampling.SHAKEN_RUNS
        return [_Run(plain, true=self, rounds=at == count) for at in range(count + 1)]

    def _values(self, tensor: Tensor) -> list[Array]:
        return [run.read(tensor).value for run in self._runs]

    def measured(self, tensor: Tensor) -> Tracked:
        found = self.read(tensor)
        if not self._runs[0].has(tensor):
            return found
        return sampling.with_spread(found, self._values(tensor))

    def qualified(self, answer: Bounded, tensor: Tensor) -> Bounded:
        if not (self._runs[0].has(tensor) and tensor.numel()):
            return answer
        return sampling.sampled(answer, self._values(tensor))

    def derived(self, step: Step) -> Sequence[Tracked]:
        self.alike.clear()
        operands = tensors_in(dict(step.arguments))
        is_shaken = any(map(self._runs[0].has, operands))
        # The runs come first, since a batch norm overwrites the statistics that they start from.
        taken = [step.on(run) for run in (self._runs if is_shaken else self._runs[-1:])]
        self.alike.clear()
        found = step.on(self)
        if not is_shaken:
            taken = [*[found] * sampling.SHAKEN_RUNS, *taken]
        passed_on = self._passed_on(step, found) if is_shaken else found
        # A sum may take in what is added to it next. The order of a longer chain is left to the noise.
        ends_chain = step.name in _ADDITIONS and any(map(self._has_addends, operands))
        results = []
        for at, (own, by_rule) in enumerate(zip(found, passed_on, strict=True)):
            if at in step.whole_results:
                results.append(by_rule)
            else:
                runs = [each[at].value for each in taken]
                last = own.but(addends=None) if ends_chain else own
                results.append(self._shaken(step.name, last, by_rule, runs))
        return results

    def _has_addends(self, tensor: Tensor) -> bool:
        return self.has(tensor) and self.flat[tensor.untyped_storage()].addends is not None

    def _passed_on(self, step: Step, found: Sequence[Tracked]) -> Sequence[Tracked]:
        """Its results with what their operands' spread may make of them at a corner or a tie."""
        if step.name in _SOFTMAX | _LOG_OF_SUM:
            return [self._past_ties(step.name, step.arguments, found[0])]
        if step.name in _GATED:
            return [self._at_the_ends(step, found[0])]
        if step.name in _SMOOTH and not step.whole_results:
            return found
        return step.on(_Measured(self.like, self.flat, true=self))

    def _at_the_ends(self, step: Step, own: Tracked) -> Tracked:
        """The rule for x times its gate takes both at their worst, which soon accepts anything."""
        x, plain = self.measured(tensor := step.arguments["self"]), self._runs[0].like
        moves = []
        for end in (x.value - x.reach, x.value + x.reach):
            (there := Shadows(plain)).write(tensor, Tracked(end, x.p))
            moves.append(np.abs(step.on(there)[0].value - own.value))
        return own.within(finite(np.fmax(*moves)), 1 / SIGMAS)

    def _past_ties(self, name: str, arguments: Mapping[str, Any], own: Tracked) -> Tracked:
        """A softmax's own rule adds up all errors of a row, which soon accepts anything."""
        if (logits := arguments["self"]).numel() < 2:
            return own
        axes = tuple(np.atleast_1d(arguments["dim"]).tolist()) or tuple(range(logits.ndim))
        weights, log = sampling.near_ties(self.measured(logits), axes)
        log = log.reshape(own.shape) if name == "logsumexp" else log
        return own.within(2 * (weights if name in _SOFTMAX else log), 1)

    def _shaken(self, name: str, own: Tracked, by_rule: Tracked, runs: Sequence[Array]) -> _Shaken:
        is_same = by_rule.likely is own.likely
        least = NONE if is_same else sampling.unseen(by_rule.likely, own.value, runs)
        shaken = sampling.shaken(own, least, runs[:-1], self.rng, name in _ONLY_ROUND)
        runs = [*shaken, _rounded(runs[-1], own.p)]
        # Where a step may overflow or be undefined, the rules go on saying what follows from that.
        radius = likely = NONE
        if some(lost := np.isinf(by_rule.likely) | np.isinf(by_rule.radius)):
            radius, likely = np.where(lost, by_rule.radius, 0), np.where(lost, np.inf, 0)
        return _Shaken(own.value, own.p, radius, likely, addends=own.addends, runs=runs)

    def write(self, tensor: Tensor, found: Tracked) -> None:
        if isinstance(found, _Shaken):
            for run, values in zip(self._runs, found.runs, strict=True):
                run.write(tensor, Tracked(values, found.p))
            found = Tracked(found.value, found.p, found.radius, found.likely, addends=found.addends)
        super().write(tensor, found)
        self.alike.clear()


@dataclass(frozen=True, kw_only=True)
class _Run(Shadows):
    """Values alone. It reads a tensor that no step has shaken from the `true` shadows."""

    true: SampledShadows
    rounds: bool

    def read(self, tensor: Tensor) -> Tracked:
        if self.has(tensor):
            return super().read(tensor)
        if id(tensor) not in self.true.alike:
            self.true.alike[id(tensor)] = tensor, self.true.read(tensor).value
        return Tracked(self.true.alike[id(tensor)][1], self.precision(tensor.dtype))

    def write(self, tensor: Tensor, found: Tracked) -> None:
        super().write(tensor, Tracked(found.value, found.p))

    def constant(self, p: Precision, number: float) -> Tracked:
        found = super().constant(p, number)
        return found.but(value=_rounded(found.value, p)) if self.rounds else found


@dataclass(frozen=True, kw_only=True)
class _Measured(Shadows):
    """Gives a rule its operands with their spread."""

    true: SampledShadows

    def read(self, tensor: Tensor) -> Tracked:
        return self.true.measured(tensor)


def _rounded(values: Array, p: Precision) -> Array:
    """An overflow is left to the rules, which know whether it does harm."""
    found = np.asarray(values).astype(np.float64).astype(dtype_under(p)).astype(p.work)
    return np.where(np.isinf(found), values, found)
