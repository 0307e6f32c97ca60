"""Builds programs and runs cases on them, in one worker for each framework."""

import itertools
import json
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from conformance.backends import cache, keys
from conformance.backends.program import Blueprint, Program
from conformance.backends.records import Backend, ProgramSource, Runtime
from conformance.backends.registry import GRAPH, ONNX
from conformance.backends.stages import INVALID, OURS, StageError, Traits
from conformance.core.allocator import trim_now_and_then
from conformance.core.dtypes import numpy_dtype
from conformance.core.layouts import Operands
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.workers import reserve
from conformance.workers.limits import DEFAULT_MEMORY, GIGABYTE, Limits
from conformance.workers.process import Worker, WorkerLost
from conformance.workers.running import Packed, ends_its_worker, unpacked
from reports.format.graphs import GRAPH_OP

_BUILDING = Limits(600.0)
# Exporters and compilers keep a little of each build for good, so their workers are replaced.
_MOST_BUILDS, _QUICK_SECONDS = 700, 0.05
_LEAST_IMPORT_SECONDS = 30.0
_VALIDITY = "conformance.backends.onnx.validity"
_FUNCTIONS = "conformance.backends.user.functions:functions"
_WATCH = "conformance.workers.lasting:watch"


@dataclass(frozen=True, eq=False)
class Batch:
    """Cases that many programs run. A worker is sent them once."""

    cases: Sequence[Operands]
    by_binary: dict[tuple[str, str], list[Outcome]] = field(default_factory=dict)
    _outcomes: dict[Packed, Outcome] = field(default_factory=dict)

    def outcome(self, packed: Packed) -> Outcome:
        """The same object for the same bits."""
        if (found := self._outcomes.get(packed)) is None:
            found = self._outcomes[packed] = unpacked(packed)
        return found

    @cached_property
    def pickled(self) -> bytes:
        return pickle.dumps(list(self.cases), pickle.HIGHEST_PROTOCOL)


@dataclass(frozen=True)
class Built:
    backend: Backend
    blueprint: Blueprint
    model: bytes | None
    handle: int
    traits: Traits = field(default_factory=Traits)

    @property
    def place(self) -> tuple[str, str, str]:
        """What the programs behind one finding share."""
        return self.blueprint.op, self.backend.name, self.blueprint.dtype


class LostBuilding(StageError):
    """The worker did not survive a stage of the build."""

    def __init__(self, stage: str, lost: WorkerLost) -> None:
        super().__init__(stage, str(lost))
        self.fault = lost.fault


class Pool:
    """`is_recorded` says whether a failure to build is a known gap, which is then cached too.

    With `as_users_do`, PyTorch's exporters are left unpatched, and every program is tuned, not only
    those whose target says so.
    """

    def __init__(
        self,
        case_timeout: float = 60.0,
        use_cache: bool = True,
        is_recorded: Callable[[Program, StageError], bool] = lambda program, error: False,
        as_users_do: bool = False,
        memory_limit: float = DEFAULT_MEMORY,
    ) -> None:
        self._use_cache, self._is_recorded = use_cache, is_recorded
        self._full_limits = Limits(case_timeout, memory_limit * GIGABYTE)
        self._lowered: dict[tuple[str, str, str], Limits] = {}
        self.as_users_do = as_users_do
        self._workers: dict[str, Worker] = {}
        self._models: dict[str, bytes | StageError] = {}
        self._handles = itertools.count()
        self.build_seconds = 0.0
        self.on_cpu: set[str] = set()  # Of all that it has built.

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, failure: object, *exception: object) -> None:
        if reserve.is_lasting() and not failure:
            for name in [*self._workers]:
                self.hand_on(name)
        self.close()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def stop(self, worker_name: str) -> None:
        if worker := self._workers.get(worker_name):
            worker.stop()

    def release(self) -> None:
        """Lets go of the programs built so far."""
        self._models.clear()
        for worker in self._workers.values():
            worker.handles.clear()
            if worker.builds >= _MOST_BUILDS:
                worker.stop()
        trim_now_and_then()

    def build(self, program: Program) -> Built:
        """Raises `StageError` if the backend cannot build the program."""
        started, backend = time.perf_counter(), program.target.backend
        try:
            if backend.runtime.module:  # It need not say so when it is handed what is not ONNX.
                self._check_validity(program)
            if backend.runtime.module and not backend.has_opset:  # Before we need the dtype here.
                self._prepared(backend.runtime, program.variant.dtype)
            return self._built(program)
        except StageError as error:
            if error.stage in ("load", "compile"):
                self._check_validity(program)
            raise
        finally:
            self.build_seconds += time.perf_counter() - started

    def _built(self, program: Program) -> Built:
        backend, blueprint = program.target.backend, program.blueprint(not self.as_users_do)
        key = keys.program_key(blueprint, backend)
        ours = not blueprint.module  # The key cannot tell when a user's code changes.
        if ours and (gap := self._read(key)) is not None:
            raise StageError(*json.loads(gap))
        try:
            return self.load(backend, replace(blueprint, key=key), self.model(program))
        except StageError as error:
            # Any other failure may be passing, such as a full disk, and must not stick.
            lasts = error.stage == "form" or self._is_recorded(program, error)
            if ours and (lasts or (error.stage in ("load", "compile") and self._flaw(program))):
                self._write(key, json.dumps(error.args).encode())
            raise

    def _check_validity(self, program: Program) -> None:
        if flaw := self._flaw(program):
            raise StageError(INVALID, flaw)

    def _flaw(self, program: Program) -> str:
        """Why an exporter's model is not valid, if it is not. Our own graphs are checked as built."""
        if not program.target.backend.takes_models:
            return ""
        key = cache.key(model := self.model(program), libraries=[ONNX], modules=[_VALIDITY])
        return self.cached_call(key, GRAPH.worker, f"{_VALIDITY}:flaw", model)

    def load(self, backend: Backend, blueprint: Blueprint, model: bytes | None) -> Built:
        runtime, tuned = backend.runtime, blueprint.tuned or self.as_users_do
        blueprint = replace(blueprint, tuned=tuned, setup=runtime.setup, graphs=runtime.graphs)
        built = Built(backend, blueprint, model, next(self._handles))
        return replace(built, traits=self._load(built))

    def run(self, built: Built, batch: Batch) -> Iterator[Outcome]:
        """An outcome for each case, ending early with the first that costs the worker its life.

        Where a backend compiles several opsets to one binary, that is run once.
        """
        binary = built.backend.name, built.traits.binary
        if binary in batch.by_binary:
            return iter(batch.by_binary[binary])
        try:
            worker = self._loaded(built)
        except StageError as error:
            return iter([_failed(error)])
        pickled, worker.batch = None if worker.batch is batch else batch.pickled, batch
        try:
            found = worker.ask("run", built.handle, pickled, limits=self._limits(built))
        except StageError as error:
            return iter([_failed(error)])
        except WorkerLost as lost:
            outcomes = list(self._up_to(lost, built, batch.cases[: lost.position]))
            self._lower_limits(built, lost.fault)  # Not for the cases that came before it.
            return iter(outcomes)
        outcomes = list(map(batch.outcome, found))
        if outcomes and ends_its_worker(outcomes[-1].fault, outcomes[-1].message):
            worker.stop()
        elif built.traits.binary:
            batch.by_binary[binary] = outcomes
        return iter(outcomes)

    def _up_to(
        self, lost: WorkerLost, built: Built, earlier: Sequence[Operands]
    ) -> Iterator[Outcome]:
        """The outcomes of the earlier cases went down with the worker, so those run again."""
        outcomes = list(self.run(built, Batch(earlier))) if earlier else []
        yield from outcomes
        if len(outcomes) == len(earlier):
            doubtful = lost.fault in OVERRUNS and lost.fault in self._limits(built).overrun
            yield Outcome(fault=lost.fault, message=str(lost), doubtful=doubtful)

    def run_one(self, built: Built, case: Operands) -> Outcome:
        return next(self.run(built, Batch([case])))

    def call(
        self, worker_name: str, function: str, *arguments: Any, seconds: float = _BUILDING.seconds
    ) -> Any:
        """Calls `module:function` in a worker."""
        return self._call(worker_name, "load", Limits(seconds), function, *arguments)

    def attempt(self, backend: Backend, function: str, *arguments: Any) -> Any:
        """Calls `module:function` in the backend's worker, within the limits of one case.

        Raises `StageError`, which is a `LostBuilding` if that cost the worker its life.
        """
        runtime, place = backend.runtime, _place_of_attempts(backend)
        worker = self._worker(name := runtime.worker_name)
        if (runtime.code, function) not in worker.imported:  # No case's time goes to an import.
            if runtime.module and not worker.settled:
                self.import_module(runtime.module)
            for module in (runtime.code, function.partition(":")[0]):
                self._ask(name, "load", _BUILDING, "prepare", module, "float32")
            worker.imported.add((runtime.code, function))
            worker.settle()
        limits = self._lowered.get(place, self._full_limits)
        if runtime.specialises:
            limits = replace(limits, seconds=limits.seconds + _BUILDING.seconds)
        try:
            return self._call(name, "load", limits, function, *arguments)
        except LostBuilding as lost:
            self._lowered[place] = self._lowered.get(place, self._full_limits).after(lost.fault)
            raise
        finally:
            worker.builds += backend.cost > _QUICK_SECONDS

    def restore_limits(self, backend: Backend) -> None:
        """Gives its further attempts the full limits again."""
        self._lowered.pop(_place_of_attempts(backend), None)

    def cached_call(self, key: str, worker_name: str, function: str, *arguments: Any) -> str:
        """Its result as text."""
        if (found := self._read(key)) is None:
            self._write(key, found := str(self.call(worker_name, function, *arguments)).encode())
        return found.decode()

    def import_module(self, module: str) -> Any:
        """Imports a user's module in a worker of its own, and gives its functions."""
        seconds = max(self._full_limits.seconds, _LEAST_IMPORT_SECONDS)
        limits = Limits(seconds, 2 * self._full_limits.memory)
        if reserve.is_lasting():
            self._call(module, "load", limits, _WATCH)
        return self._call(module, "load", limits, _FUNCTIONS, module)

    def hand_on(self, worker_name: str) -> None:
        """Leaves that worker to a later pool."""
        reserve.offer(worker_name, self._workers.pop(worker_name))

    def model(self, program: Program) -> bytes | None:
        """The source's output. One export serves every runtime."""
        source = program.target.backend.source
        if not source.exporter:
            return None
        blueprint = program.blueprint(not self.as_users_do)
        key = keys.model_key(blueprint, source)
        if key not in self._models:
            self._models[key] = self._read(key) or self._exported(key, blueprint, source)
        if isinstance(found := self._models[key], StageError):
            raise found
        return found

    def _exported(
        self, key: str, blueprint: Blueprint, source: ProgramSource
    ) -> bytes | StageError:
        export = f"{source.exporter}:export"
        try:
            model: bytes = self._call(source.worker, "export", _BUILDING, export, blueprint)
        except StageError as error:
            return error
        self._write(key, model)
        return model

    def _read(self, key: str) -> bytes | None:
        return cache.read(key) if self._use_cache else None

    def _write(self, key: str, content: bytes) -> None:
        if self._use_cache:
            cache.write(key, content)

    def _loaded(self, built: Built) -> Worker:
        """The worker that holds this program. After a crash, that is a new one."""
        worker = self._worker(built.backend.runtime.worker_name)
        if built.handle not in worker.handles:
            self._load(built)
        return worker

    def _load(self, built: Built) -> Traits:
        runtime = built.backend.runtime
        worker = self._prepared(runtime, built.blueprint.dtype)
        arguments = (built.handle, worker.handles, runtime.code, built.blueprint, built.model)
        limits = self._limits(built) if runtime.module else _BUILDING
        try:
            traits: Traits = self._ask(runtime.worker_name, "load", limits, "load", *arguments)
        except LostBuilding as lost:
            self._lower_limits(built, lost.fault)
            raise
        self.on_cpu.update(traits.on_cpu)
        worker.settle()
        worker.handles.add(built.handle)
        return traits

    def _prepared(self, runtime: Runtime, dtype: str) -> Worker:
        """Loads a dtype's library outside a user's time limit, and here too in the meantime."""
        worker = self._worker(runtime.worker_name)
        if not runtime.module:
            return worker
        if not worker.settled:
            self.import_module(runtime.module)
            worker.settle()
        try:
            worker.send("prepare", runtime.code, dtype)
            numpy_dtype(dtype)
            worker.receive(_BUILDING)
        except WorkerLost as lost:
            raise LostBuilding("load", lost) from None
        return worker

    def _limits(self, built: Built) -> Limits:
        limits = self._lowered.get(built.place, self._full_limits)
        if built.backend.runtime.specialises:  # Any case may have to wait for the compiler.
            return replace(limits, seconds=limits.seconds + _BUILDING.seconds)
        return limits

    def _lower_limits(self, built: Built, fault: str) -> None:
        self._lowered[built.place] = self._limits(built).after(fault)

    def _call(self, worker_name: str, stage: str, limits: Limits, *call: Any) -> Any:
        return self._ask(worker_name, stage, limits, "call", stage, *call)

    def _ask(self, worker_name: str, stage: str, limits: Limits, *request: Any) -> Any:
        worker, started = self._worker(worker_name), time.perf_counter()
        try:
            return worker.ask(*request, limits=limits)
        except WorkerLost as lost:
            raise LostBuilding(stage, lost) from None
        finally:  # A user's module has limits of its own, and is imported only once.
            worker.builds += limits is _BUILDING and time.perf_counter() > started + _QUICK_SECONDS

    def _worker(self, worker_name: str) -> Worker:
        if worker_name not in self._workers or not self._workers[worker_name].alive:
            kept = reserve.take(worker_name, self._use_cache)
            self._workers[worker_name] = kept or Worker(self._use_cache)
        return self._workers[worker_name]


def _place_of_attempts(backend: Backend) -> tuple[str, str, str]:
    """Like `Built.place`: all of a backend's graphs share their limits."""
    return GRAPH_OP, backend.name, ""


def _failed(error: StageError) -> Outcome:
    return Outcome(fault=OURS if error.stage == OURS else "exception", message=error.message)
