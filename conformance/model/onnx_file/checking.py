"""Runs the check of a model on each runtime, and its comparison with the original."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from conformance.backends.records import Backend
from conformance.core.errors import UsageError, located
from conformance.model.comparing.comparison import compared
from conformance.model.layers.inspection import Inspector
from conformance.model.layers.running import Runner
from conformance.model.onnx_file.combining import Attempt, combined
from conformance.model.onnx_file.sizes import SizeSearch
from conformance.model.onnx_file.subject import OnnxSubject
from conformance.model.simulation.narrowing import SIMULATED
from conformance.model.simulation.simulator import simulated
from conformance.planning.settings import Settings
from conformance.workers.pool import Pool
from reports.format.checks import SOUND, Configuration
from reports.format.comparison import ModelComparison
from reports.format.layers import FixedAxis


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
                found = self.inspector.examined(runner, start)
            attempts.append(Attempt.of(model, found))
        if not (self.subject.drawing and found.account):
            return attempts, ()
        is_thorough = simulates or bool(found.effects and found.effects.survey.is_narrow)
        search = SizeSearch(self.subject.drawing, runner, self.inspector, start, found, is_thorough)
        fixed = search.run()
        return [*attempts, *search.attempts], fixed

    def comparison(self) -> ModelComparison | None:
        """After the configurations, on the inputs that those were run on."""
        if self.subject.original is None:
            return None
        models = [each.model for each in self._on_first_backend if each.verdict != "not taken"]
        runners = [Runner(self.pool, self.settings.backends[0], model) for model in models]
        return compared(self.subject.original, runners, self.inspector.trusted, self.inspector.tell)
