"""A run's settings, checked and with every name resolved."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from conformance.backends import cache
from conformance.backends.records import Backend, Registry
from conformance.backends.registry import ONNX, REGISTRY
from conformance.backends.stages import StageError
from conformance.core.dtypes import dtype_name
from conformance.core.errors import UsageError, known_name
from conformance.core.graph_case import ONNX_GRAPH, GraphCase
from conformance.core.opsets import OLDEST, WITH_BFLOAT16, parse_opsets
from conformance.files.reading import MOST_LEDGER_BYTES, read_text
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE, Catalogue
from conformance.planning.op_files import named_files, named_ops, with_files
from conformance.planning.options import DEFAULT_OUT, Options, words
from conformance.planning.placing import changed, placed
from conformance.planning.profiles import PROFILES, Profile
from conformance.planning.selection import Selection, select
from conformance.planning.user_backends import ModuleRequest
from conformance.workers.limits import DEFAULT_MEMORY
from conformance.workers.pool import Pool
from reports.format.constraints import Count

_NEWEST_WITHOUT_RUNTIME = 23
_NEWEST_OF_GRAPHS = (
    28  # Unless one is named, so that a new release of onnx changes no seed's graphs.
)
_SEED = (Count, "a whole number from 0 up")
_EXAMPLES = (Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)], "a whole number from 1 up")
_GRAPHS = (Annotated[int, msgspec.Meta(ge=1, le=10**7)], "a whole number from 1 to 10 million")
_AMOUNT = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
_SECONDS = (_AMOUNT, "seconds, above 0 and up to a million")
_GIGABYTES = (_AMOUNT, "gigabytes, above 0 and up to a million")
_FURTHER_SHARE = 6  # A fault of a rank or an attribute value shows on almost any input.


@dataclass(frozen=True)
class Registries:
    """The ops and the backends that a command chooses from."""

    catalogue: Catalogue = CATALOGUE
    registry: Registry = REGISTRY


BUILT_IN = Registries()


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Plain data that needs no file, so that it can be sent to a pytest worker anywhere.

    `dtypes` and `opsets` are empty unless the user named some, and `graphs` is 0 unless they gave
    a number. `backends` are those that take ops.
    """

    ops: tuple[str, ...]
    backends: tuple[Backend, ...]
    graph_backends: tuple[Backend, ...] = ()
    graphs: int = 0
    accept_unjudged: tuple[str, ...] = ()
    catalogue: Catalogue = CATALOGUE
    registry: Registry = REGISTRY
    missing: dict[str, tuple[str, ...]] = {}
    notes: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    opsets: tuple[int, ...] = ()
    newest_opset: int = _NEWEST_WITHOUT_RUNTIME
    profile: str = "default"
    examples: int = Profile.examples
    further_examples: int = Profile.examples // _FURTHER_SHARE
    seed: int = 0
    shard: tuple[int, int] | None = None
    case_timeout: float = 60.0
    memory_limit: float = DEFAULT_MEMORY
    use_cache: bool = True
    own_ledgers: tuple[tuple[str, str], ...] = ()
    use_ledger: bool = True
    strict_ledger: bool = False
    out: str = DEFAULT_OUT
    command: str = ""

    @property
    def depth(self) -> Profile:
        return PROFILES[self.profile]

    def ledger(self) -> Ledger:
        return Ledger.load(self.own_ledgers, self.use_ledger, self.catalogue)

    @property
    def graph_opsets(self) -> tuple[int, ...]:
        return tuple(self.opsets or range(OLDEST, min(self.newest_opset, _NEWEST_OF_GRAPHS) + 1))

    @property
    def every_backend(self) -> tuple[Backend, ...]:
        return tuple({b.name: b for b in (*self.backends, *self.graph_backends)}.values())

    @property
    def graph_dtypes(self) -> tuple[str, ...]:
        """Of those that the user named, the ones that ONNX has at their opsets."""
        has_all = max(self.graph_opsets) >= WITH_BFLOAT16
        return tuple(each for each in self.dtypes if has_all or each != "bfloat16")

    @property
    def not_written(self) -> dict[str, tuple[str, ...]]:
        """For each op, the backends that it has no form for. They have no cells for it."""
        ops = (self.catalogue.ops[name] for name in self.ops)
        found = {
            op.name: tuple(b.name for b in self.backends if not b.source.has_form(op)) for op in ops
        }
        return {name: backends for name, backends in found.items() if backends}

    @property
    def precision(self) -> str:
        """All backends share it, since they share each case's truth."""
        return self.every_backend[0].runtime.setup.precision

    @property
    def replay_options(self) -> tuple[str, ...]:
        found = [f"--op={word}" for word in named_files(self.catalogue)]
        found += [] if self.use_ledger else ["--no-ledger"]
        found += [f"--ledger={name}" for name, _ in self.own_ledgers]
        found += [f"--case-timeout={self.case_timeout:g}"] * (self.case_timeout != 60)
        found += [f"--memory-limit={self.memory_limit:g}"] * (self.memory_limit != DEFAULT_MEMORY)
        found += [f"--accept-unjudged={kind}" for kind in self.accept_unjudged]
        return tuple(found)

    def pool(self, ledger: Ledger, as_users_do: bool = False) -> Pool:
        return Pool(
            self.case_timeout,
            self.use_cache,
            lambda *failure: bool(ledger.build_gap(*failure)),
            as_users_do or self.depth.tuned == "all",
            self.memory_limit,
        )


def settings_from(options: Options, known: Registries = BUILT_IN, language: str = "") -> Settings:
    """Raises `UsageError`. With a `language`, the graphs are of that one alone."""
    catalogue, registry = with_files(known.catalogue, options), known.registry
    names = named_ops(catalogue, options)
    dtypes = tuple(dict.fromkeys(dtype_name(word) for word in words(options.dtype, "--dtype")))
    case_timeout = _number(options.case_timeout, "--case-timeout", 60.0, _SECONDS)
    selection = select(
        words(options.backend, "--backend"), ModuleRequest(catalogue, registry, names, case_timeout)
    )
    profile = known_name(
        "profile", "default" if options.profile is None else options.profile, PROFILES
    )
    depth = PROFILES[profile]
    examples = _number(options.examples, "--examples", 0, _EXAMPLES)
    compilations = examples + 1 if examples else depth.compilations  # One is the example's.
    every = [
        changed(backend, graphs=compilations) if backend.runtime.specialises else backend
        for backend in placed(list(selection.backends.values()), options)
    ]
    graphs = _number(options.graphs, "--graphs", 0, _GRAPHS)
    for_graphs = (
        _speaking(language, every, selection)
        if language
        else _graph_backends(every, selection, graphs, bool(names))
    )
    chosen = () if graphs else tuple(each for each in every if not each.runtime.transforms)
    if not (chosen or for_graphs):
        raise UsageError(f"{every[0].name} is a pass, which takes graphs and no op: leave out --op")
    passes = {runtime.name for runtime in registry.passes if not for_graphs}
    use_cache = not options.no_cache
    newest = _newest_opset([*chosen, *for_graphs], registry, use_cache)
    named_opsets = ",".join(words(options.opset, "--opset"))
    if named_opsets and not any(
        b.has_opset or b.runtime.transforms for b in (*chosen, *for_graphs)
    ):
        raise UsageError(
            "--opset applies to ONNX backends, and none is selected, such as ort or tvm-graph"
        )
    seed = _number(options.seed, "--seed", 0, _SEED)
    return Settings(
        ops=tuple(op for op in names or catalogue.ops if any(b.offers(op) for b in chosen)),
        backends=chosen,
        graph_backends=for_graphs,
        graphs=graphs,
        accept_unjudged=tuple(words(options.accept_unjudged, "--accept-unjudged")),
        catalogue=catalogue,
        registry=registry,
        missing={name: lacks for name, lacks in selection.missing.items() if name not in passes},
        notes=tuple(selection.notes),
        dtypes=dtypes,
        opsets=parse_opsets(named_opsets, newest) if named_opsets else (),
        newest_opset=newest,
        profile=profile,
        examples=examples or depth.examples,
        further_examples=examples or depth.examples // _FURTHER_SHARE,
        seed=seed,
        shard=None if options.shard is None else _shard(options.shard),
        case_timeout=case_timeout,
        memory_limit=_number(options.memory_limit, "--memory-limit", DEFAULT_MEMORY, _GIGABYTES),
        use_cache=use_cache,
        own_ledgers=own_ledgers(options),
        use_ledger=not options.no_ledger,
        strict_ledger=options.strict_ledger,
        out=options.out or DEFAULT_OUT,
        command=shlex.join(["opconform", "run", *replace(options, seed=str(seed)).command_line()]),
    )


def settings_for(case: GraphCase, options: Options, known: Registries = BUILT_IN) -> Settings:
    """For this one graph. Its `graph_backends` are all the chosen ones that take the graph's language."""
    found = settings_from(replace(options, op=(), graphs="1"), known, case.language)
    others = {
        n for n, b in known.registry.every_backend.items() if b.graph_language != case.language
    }
    missing = {name: lacks for name, lacks in found.missing.items() if name not in others}
    return msgspec.structs.replace(found, missing=missing)


def _graph_backends(
    every: Sequence[Backend], selection: Selection, graphs: int, has_ops: bool
) -> tuple[Backend, ...]:
    """PyTorch's programs cost seconds each. So a backend gets them if it is named by itself, or in
    a profile's share if it is PyTorch's own or onnxruntime's.
    """
    if graphs and has_ops:
        raise UsageError("--graphs checks generated graphs and no ops, so it cannot go with --op")

    def takes_some(backend: Backend) -> bool:
        is_usual = not graphs and (backend.runtime.runs_modules or backend.runtime.rewrites)
        is_wanted = is_usual or (graphs and backend.name in selection.named)
        language = backend.graph_language
        return language == ONNX_GRAPH or bool(language and is_wanted)

    found = () if has_ops else tuple(filter(takes_some, every))
    if graphs and (idle := _idle(every, found, selection)):
        raise UsageError(
            f"{idle} takes no graphs. Choose a runtime such as ort-graph, a pass such as onnxslim, "
            "or a module with a load_onnx or a transform_onnx function"
        )
    return found


def _speaking(language: str, every: Sequence[Backend], selection: Selection) -> tuple[Backend, ...]:
    found = tuple(each for each in every if each.graph_language == language)
    if idle := _idle(every, found, selection):
        takers = (n for n, b in REGISTRY.every_backend.items() if b.graph_language == language)
        what = "ONNX graphs" if language == ONNX_GRAPH else "PyTorch programs"
        raise UsageError(f"{idle} takes no {what}. Choose from {', '.join(takers)}")
    return found


def _idle(every: Sequence[Backend], takers: Sequence[Backend], selection: Selection) -> str:
    """A backend that was named and takes no graph, or the first if none takes any."""
    if not takers:
        return every[0].name
    return min(selection.named - {each.name for each in takers}, default="")


def own_ledgers(options: Options) -> tuple[tuple[str, str], ...]:
    names = dict.fromkeys(options.ledger)
    return tuple((name, read_text(Path(name), MOST_LEDGER_BYTES)) for name in names)


def _newest_opset(chosen: Sequence[Backend], registry: Registry, use_cache: bool) -> int:
    """One for all of our runtimes, so that each has a second opinion. Users' alone take their own."""
    readers = [backend.runtime for backend in chosen if backend.has_opset]
    has_pass = any(backend.runtime.transforms for backend in chosen)
    is_ours = has_pass or not all(runtime.module for runtime in readers)
    asked = registry.runtimes if is_ours else readers
    runtime = next((runtime for runtime in asked if runtime.probes_opset), None)
    if runtime is None or not all(each.version for each in (ONNX, *runtime.libraries)):
        return _NEWEST_WITHOUT_RUNTIME
    libraries = (ONNX, *runtime.libraries)
    key = cache.key("newest opset", libraries=libraries)
    with Pool(use_cache=use_cache) as pool:
        try:
            return int(pool.cached_call(key, "probe", f"{runtime.code}:newest_opset"))
        except StageError as error:
            name = libraries[-1].name
            raise UsageError(f"{name} is installed but does not work: {error.message}") from None


def _number(text: str | None, flag: str, default: float, kind: tuple[Any, str]) -> Any:
    if text is None:
        return default
    try:
        return msgspec.convert(type(default)(text), kind[0])
    except (ValueError, msgspec.ValidationError):
        raise UsageError(f"{flag} takes {kind[1]}, not {text!r}") from None


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes K/N with K from 1 to N, such as 1/4, not {text!r}")
    return int(match[1]), int(match[2])
