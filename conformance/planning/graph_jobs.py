"""Which generated graphs a run checks on which backends, in jobs of a few seconds."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from conformance.backends.records import Backend
from conformance.core.graph_case import LANGUAGES, PYTORCH_PROGRAM
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
from conformance.planning.settings import Settings

_SECONDS_OF_A_JOB = 5.0
_SECONDS_TO_JUDGE = 0.01
_SECONDS_TO_JUDGE_A_PROGRAM = 0.2  # Half of them meet a known fault of an exporter, and are cut up.


@dataclass(frozen=True)
class GraphJob:
    """A graph depends on the run's seed and its own number alone."""

    language: str
    numbers: range
    backends: tuple[Backend, ...]

    @property
    def id(self) -> str:
        return f"{self.language}-graphs-{self.numbers.start}-{self.numbers.stop - 1}"

    @property
    def cost(self) -> float:
        return len(self.numbers) * sum(map(seconds_for_one, self.backends))


@dataclass(frozen=True)
class GraphWitnessJob:
    entry: Entry
    backend: Backend

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def cost(self) -> float:
        return 2 * seconds_for_one(self.backend)


def seconds_for_one(backend: Backend) -> float:
    is_program = backend.graph_language == PYTORCH_PROGRAM
    return backend.cost + (_SECONDS_TO_JUDGE_A_PROGRAM if is_program else _SECONDS_TO_JUDGE)


def graph_jobs(settings: Settings) -> Iterator[GraphJob]:
    """The dearer backends take only the first graphs, unless the user says how many."""
    most, seconds = settings.depth.graphs, settings.depth.graph_seconds
    shards = settings.shard[1] if settings.shard and settings.graphs else 1
    for language in LANGUAGES if settings.graph_dtypes or not settings.dtypes else ():
        counts = [
            (backend, settings.graphs or min(most, int(seconds / seconds_for_one(backend)) or 1))
            for backend in settings.graph_backends
            if backend.graph_language == language
        ]
        for start, stop in itertools.pairwise(sorted({0, *(count for _, count in counts)})):
            backends = tuple(backend for backend, count in counts if count >= stop)
            step = int(_SECONDS_OF_A_JOB / sum(map(seconds_for_one, backends))) or 1
            step = min(step, (stop - start) // shards or 1)  # Or a shard would check nothing.
            yield from (GraphJob(language, each, backends) for each in _parts(start, stop, step))


def _parts(start: int, stop: int, longest: int) -> Iterator[range]:
    """Of about one length."""
    count = math.ceil((stop - start) / longest)
    ends = (start + (stop - start) * at // count for at in range(count + 1))
    return itertools.starmap(range, itertools.pairwise(ends))


def graph_witnesses(settings: Settings, ledger: Ledger) -> Iterator[GraphWitnessJob]:
    backends = {backend.name.lower(): backend for backend in settings.graph_backends}
    for entry in ledger.graph_entries:
        backend = backends.get(entry.witness.backend.lower())
        is_selected = not settings.dtypes or entry.witness_graph().dtype in settings.dtypes
        if backend and is_selected and entry.is_seen_on(backend.runtime.setup):
            yield GraphWitnessJob(entry, backend)
