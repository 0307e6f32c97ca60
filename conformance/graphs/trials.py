"""What is expected of a graph, what a backend made of it, and what a language of graphs must offer."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from conformance.backends.records import Backend, Target
from conformance.backends.stages import OURS, StageError
from conformance.core.graph_case import GraphCase
from conformance.core.op import Axis
from conformance.core.outcome import Outcome
from conformance.judging.judge import Divergence, Truth, Verdict, judge
from conformance.ledger.matching import Ledger
from conformance.ledger.patterns import Wiring
from conformance.search.judged import JudgedCase
from conformance.workers.pool import LostBuilding, Pool
from conformance.workers.running import ends_its_worker, unpacked
from reference.numerics import Array
from reports.format.blame import Blame
from reports.format.sketches import Sketch
from reports.format.symptoms import WRONG_VALUES

EVERY_REWRITE = "*"  # Among those that are switched off.
_RUN = "conformance.workers.whole:run"


@dataclass(frozen=True, eq=False)
class Expectation:
    """`program` is what a backend is handed. `tensors` gives each tensor's true value in its dtype.
    `axes` has those tensors that have a dynamic axis.
    """

    case: GraphCase
    truth: Truth
    program: Any
    tensors: Callable[[], Mapping[str, Array]]
    axes: Mapping[str, tuple[Axis, ...]]

    @cached_property
    def wiring(self) -> Wiring:
        case = self.case
        return Wiring(case.nodes, self.tensors(), case.constants, case.outputs, self.axes)


@dataclass(frozen=True, eq=False)
class Trial:
    """`stage` is where a fault arose. A pass that changed the graph gives, on request, its
    `rewritten` nodes and a `sketch` of all of it.

    If there is no verdict, `unjudged` has the types of node that are why.
    """

    expectation: Expectation
    backend: Backend
    outcome: Outcome
    verdict: Verdict
    stage: str = "run"
    rewritten: Callable[[], Sequence[str]] | None = None
    unjudged: tuple[str, ...] = ()
    sketch: Callable[[], Sketch] | None = None

    @staticmethod
    def failed(expectation: Expectation, backend: Backend, outcome: Outcome, stage: str) -> "Trial":
        is_finding = outcome.fault not in ("declined", OURS)
        found = (Divergence(str(outcome.fault), outcome.message),) * is_finding
        return Trial(expectation, backend, outcome, Verdict(found, {}), stage)

    @staticmethod
    def unbuilt(expectation: Expectation, backend: Backend, error: StageError) -> "Trial":
        fault = {"form": "declined", OURS: OURS}.get(error.stage, "exception")
        fault = error.fault if isinstance(error, LostBuilding) else fault
        outcome = Outcome(fault=fault, message=error.message)
        return Trial.failed(expectation, backend, outcome, error.stage)

    @property
    def case(self) -> GraphCase:
        return self.expectation.case

    @property
    def target(self) -> Target:
        """A pass, too, meets the graph at its opset."""
        has_opset = self.backend.has_opset or self.backend.runtime.transforms
        return Target(self.backend, self.case.opset if has_opset else None)

    @property
    def symptom(self) -> str:
        return self.verdict.divergences[0].symptom if self.verdict.divergences else ""

    @property
    def kind_of_symptom(self) -> str:
        """Which wrong value shows depends on the inputs, and not on the cause."""
        return WRONG_VALUES[0] if self.symptom in WRONG_VALUES else self.symptom

    @property
    def conforms(self) -> bool:
        return not (self.symptom or self.outcome.fault or self.unjudged)

    @property
    def judged(self) -> JudgedCase:
        parts = tuple((each, None) for each in self.verdict.divergences)
        truth, measured = self.expectation.truth, self.verdict.measured
        return JudgedCase(truth, self.outcome, parts, measured, stage=self.stage)


def ran(expectation: Expectation, backend: Backend, pool: Pool, *program: object) -> Trial:
    """`program` is the module that loads it, the blueprint, and what is loaded."""
    try:
        outcome = unpacked(pool.attempt(backend, _RUN, *program, expectation.case.inputs))
    except StageError as error:
        return Trial.unbuilt(expectation, backend, error)
    if ends_its_worker(outcome.fault, outcome.message):
        pool.stop(backend.runtime.worker_name)
    if outcome.fault:
        return Trial.failed(expectation, backend, outcome, "run")
    return Trial(expectation, backend, outcome, judge(expectation.truth, outcome, sharp=False))


@dataclass(frozen=True)
class Wanted:
    """What graphs may be generated. `dtypes` is empty unless the user named some."""

    opsets: Sequence[int]
    dtypes: Sequence[str] = ()
    precision: str = ""


class Language(Protocol):
    """The package of that name in this one. Only it imports its framework."""

    # Kinds of node with one input, which stand in for one whose kind does not matter.
    PLAIN_NODES: Sequence[str]

    def generated(self, seed: int, number: int, wanted: Wanted) -> Expectation:
        """One whose outputs are finite, with bounds that are narrow enough to tell."""

    def expected(self, case: GraphCase, precision: str = "") -> Expectation:
        """Raises `ValueError` if the graph is not valid, or has no answer on its inputs."""

    def tried(
        self, expectation: Expectation, backend: Backend, pool: Pool, off: Sequence[str] = ()
    ) -> Trial:
        """Without the rewrites that are `off`."""

    def known_as_an_op(self, trial: Trial, ledger: Ledger) -> JudgedCase | None:
        """With the entry or the gap of one op that explains it."""

    def blamed(self, trial: Trial, pool: Pool) -> Blame: ...


class Rewritable(Language, Protocol):
    """One that passes take."""

    def varied(self, case: GraphCase, seed: int, wanted: Wanted) -> Expectation | None:
        """A near miss of it, or None if that is not valid."""


def language_of(name: str) -> Language:
    return importlib.import_module(f"{__package__}.{name}")
