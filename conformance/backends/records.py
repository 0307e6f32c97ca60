"""A backend is a source with a runtime. Plans, keys, blame and messages read only these records."""

from dataclasses import dataclass, field, replace

from conformance.core.graph_case import ONNX_GRAPH, PYTORCH_PROGRAM
from conformance.core.libraries import Library
from conformance.core.op import Op
from conformance.core.opsets import BEYOND, HOME_OPSET, OLDEST
from reports.format.setup import ON_CPU, Setup


@dataclass(frozen=True)
class ProgramSource:
    """How a program is made from an op's form. Without an `exporter`, the runtime takes the form."""

    name: str
    language: str = ""  # Which of an op's forms it reads.
    libraries: tuple[Library, ...] = ()
    exporter: str = ""  # The module whose `export` makes an ONNX model.
    worker: str = ""  # The process that it runs in.
    component: str = ""  # What is blamed for a model that is wrong under every runtime.
    cost: float = 0.0  # Rough seconds to build one program.
    traces: bool = False  # It runs the form on an example, and so could trace a user's model.
    opsets: tuple[int, int] = (OLDEST, BEYOND)
    also_at: tuple[int, ...] = ()  # Opsets that the default profile takes for every op.

    def has_form(self, op: Op) -> bool:
        return not self.language or self.language in op.forms


@dataclass(frozen=True)
class Runtime:
    """What runs a program. The module `code` has its `load`, and its repro template beside it."""

    name: str
    code: str
    sources: tuple[ProgramSource, ...]
    libraries: tuple[Library, ...] = ()
    worker: str = ""  # Runtimes that name one share a process.
    component: str = ""
    cost: float = 0.0
    builds: bool = True  # One that does not is given further variants, and the inputs' layouts.
    baseline: bool = False  # It says what a form in its language means, for blame.
    rewrites: bool = False  # Its `load` optimises the graph, unless the blueprint says not to.
    transforms: bool = False  # It is a pass: its `code` has a `transform`, and it runs nothing.
    names_rewrites: bool = False  # Its `code` says which `fired`, and can switch each off.
    any_value: bool = False  # It is handed strings, sequences and 4-bit numbers as well.
    loads_quickly: bool = False  # So each case that has constants can get a graph of its own.
    probes_opset: bool = False  # Its `code` has a `newest_opset`.
    tunes: bool = False  # It builds quickly, unless the blueprint says `tuned`.
    specialises: bool = False  # It compiles up to `graphs` times, for other shapes and layouts.
    runs_modules: bool = (
        False  # It runs a user's whole PyTorch model, which is judged as a formula.
    )
    compiler: str = ""  # For that, the backend that `torch.compile` is given, if any.
    on_request: bool = False  # Only a run that names it has it.
    placed_by: str = ""  # The flag that says where it runs.
    setup: Setup = ON_CPU  # Of the run's, the part that concerns it.
    graphs: int = 8
    module: str = ""  # A user's module, as they named it.
    ops: tuple[str, ...] = ()  # Those that it offers, if not all.

    @property
    def worker_name(self) -> str:
        """The worker that it runs in."""
        return self.module or self.worker or self.name

    @property
    def takes_layouts(self) -> bool:
        """The others make C-ordered arrays of their inputs."""
        return self.specialises or not self.builds

    @property
    def backends(self) -> list["Backend"]:
        names = ("-".join(filter(None, [self.name, source.name])) for source in self.sources)
        return [Backend(*pair, self) for pair in zip(names, self.sources, strict=True)]


@dataclass(frozen=True)
class Backend:
    name: str
    source: ProgramSource
    runtime: Runtime

    @property
    def selector(self) -> str:
        """What `--backend` takes for it."""
        module = self.runtime.module
        return ":".join(filter(None, [module, self.source.name])) if module else self.name

    @property
    def has_opset(self) -> bool:
        return bool(self.source.exporter)

    @property
    def takes_models(self) -> bool:
        return self.has_opset and self.source.traces

    @property
    def graph_language(self) -> str:
        """That of the generated graphs that it takes, if it takes any."""
        if self.takes_models or self.runtime.runs_modules:
            return PYTORCH_PROGRAM
        return ONNX_GRAPH if self.has_opset or self.runtime.transforms else ""

    @property
    def takes_constants(self) -> bool:
        return self.runtime.loads_quickly and not self.source.traces

    @property
    def cost(self) -> float:
        return self.source.cost + self.runtime.cost

    @property
    def libraries(self) -> tuple[Library, ...]:
        return tuple(dict.fromkeys(self.source.libraries + self.runtime.libraries))

    @property
    def lacks(self) -> tuple[str, ...]:
        return tuple(library.name for library in self.libraries if library.version is None)

    def offers(self, op: str) -> bool:
        return not self.runtime.ops or op in self.runtime.ops

    def at(self, opset: int | None = None) -> "Target":
        return Target(self, (opset or HOME_OPSET) if self.has_opset else None)


@dataclass(frozen=True)
class Target:
    """One that is `tuned` is built as users build it, and counts in the same cell as the others."""

    backend: Backend
    opset: int | None = None
    tuned: bool = field(default=False, compare=False)

    def __hash__(self) -> int:
        return hash((self.backend.name, self.opset))

    def on_cpu(self) -> "Target":
        setup = Setup(precision=self.backend.runtime.setup.precision)
        runtime = replace(self.backend.runtime, setup=setup)
        return replace(self, backend=replace(self.backend, runtime=runtime))

    def __str__(self) -> str:
        return self.backend.name + (f" at opset {self.opset}" if self.opset else "")


@dataclass(frozen=True)
class Registry:
    """The `passes` take generated graphs, and no ops."""

    runtimes: tuple[Runtime, ...]
    passes: tuple[Runtime, ...] = ()

    @property
    def backends(self) -> dict[str, Backend]:
        """Those that take ops."""
        return {backend.name: backend for each in self.runtimes for backend in each.backends}

    @property
    def every_backend(self) -> dict[str, Backend]:
        return self.backends | {b.name: b for each in self.passes for b in each.backends}

    @property
    def families(self) -> dict[str, list[Backend]]:
        """What each word that `--backend` takes stands for: a backend, or a runtime's backends."""
        found = {name: [backend] for name, backend in self.every_backend.items()}
        for backend in (each for each in self.backends.values() if each.source.name):
            found.setdefault(backend.runtime.name, []).append(backend)
        return found

    def has_name(self, name: str) -> bool:
        """Whether what is said of one of these runtimes could be taken to speak of that backend."""
        ours = {runtime.name for runtime in (*self.runtimes, *self.passes)}
        return not ours.isdisjoint([name.lower(), name.lower().partition("-")[0]])

    @property
    def libraries(self) -> tuple[Library, ...]:
        backends = self.every_backend.values()
        return tuple(dict.fromkeys(each for b in backends for each in b.libraries))
