"""Runs the check of a model on each runtime, and its comparison with the original."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from msgspec.structs import replace

from conformance.backends.records import Backend
from conformance.core.errors import UsageError, located
from conformance.model.comparing.comparison import compared
from conformance.model.comparing.likenesses import with_likenesses
from conformance.model.layers.inspection import Examination, Inspector
from conformance.model.layers.running import Runner
from conformance.model.onnx_file.combining import Attempt, combined
from conformance.model.onnx_file.lost_inputs import parting_on, with_partings
from conformance.model.onnx_file.sizes import SizeSearch
from conformance.model.onnx_file.subject import OnnxSubject
from conformance.model.simulation.narrowing import SIMULATED
from conformance.model.simulation.simulator import simulated
from conformance.planning.settings import Settings
from conformance.workers.pool import Pool
from reports.format.checks import NOT_CHECKED, SOUND, Configuration
from reports.format.comparison import ModelComparison
from reports.format.layers import FixedAxis

_MOST_REFUSED = 8  # Each takes a pass through both models.


@dataclass(frozen=True)
class FileChecker:
    subject: OnnxSubject
    settings: Settings
    pool: Pool
    inspector: Inspector
    _on_first_backend: list[Attempt] = field(default_factory=list)

    def configurations(self) -> Iterator[Configuration]:
        """One for each runtime and dtype, over all sets of inputs."""
        model, inspector = self.subject.models[0], self.inspector
        own = model.main_dtype
        dtypes = self.settings.dtypes or [own]
        if not set(dtypes) <= ({own, *SIMULATED} if own == "float32" else {own}):
            raise UsageError(
                f"the model is {own}, and --dtype can only simulate float16 or bfloat16 for a float32 one"
            )
        for backend in self.settings.backends:
            name = backend.runtime.name
            start = Configuration(name, model.graph.opset, own, SOUND, runtime=name)
            attempts, fixed = self._attempts(backend, start, not set(dtypes).isdisjoint(SIMULATED))
            if not self._on_first_backend:
                self._on_first_backend.extend(attempts)
            found, every = combined(attempts, fixed, [*inspector.trusted])
            for dtype in dtypes:
                narrow = simulated(found, next(iter(every), None), dtype, inspector.tell, every[1:])
                yield inspector.concluded(narrow)

    def _attempts(
        self, backend: Backend, start: Configuration, simulates: bool
    ) -> tuple[list[Attempt], Sequence[FixedAxis]]:
        attempts, models = [], self.subject.models
        for model in models:
            runner = Runner(self.pool, backend, model)
            with located(model.label) if models[1:] else nullcontext():
                attempts.append(self._attempt(runner, start))
        if not (self.subject.drawing and (found := attempts[0].examination) and found.account):
            return attempts, ()
        is_thorough = simulates or bool(found.effects and found.effects.survey.is_narrow)
        search = SizeSearch(self.subject.drawing, runner, self.inspector, start, found, is_thorough)
        fixed = search.run()
        return [*attempts, *search.attempts], fixed

    def _attempt(self, runner: Runner, start: Configuration) -> Attempt:
        """Inputs on which the model fails are a wrong call, unless its original takes them."""
        try:
            return Attempt.of(runner.model, self.inspector.examined(runner, start))
        except UsageError as error:
            if not (self.subject.original and parting_on(runner, self.subject.original.graph)):
                raise
            found = Examination(replace(start, outcome=NOT_CHECKED, message=str(error)))
            return Attempt(runner.model, "not taken", str(error), True, found)

    def comparison(self) -> ModelComparison | None:
        """After the configurations, on the inputs that those were run on."""
        if (original := self.subject.original) is None:
            return None
        taken, refused = list[Runner](), list[Runner]()
        for each in self._on_first_backend:
            runner = Runner(self.pool, self.settings.backends[0], each.model)
            (refused if each.verdict == "not taken" else taken).append(runner)
        found = ModelComparison(original.name, original.budget, "not checked")
        if taken:
            found = compared(original, taken, self.inspector.trusted, self.inspector.tell)
            known = (self.settings.registry, self.inspector)
            found = with_likenesses(found, original.graph, taken[0].model, *known)
        return with_partings(
            found, (parting_on(e, original.graph) for e in refused[:_MOST_REFUSED])
        )
