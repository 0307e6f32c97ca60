"""What a user's module offers: its backends, and hints about functions that just miss."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.backends.records import Backend, Registry
from conformance.backends.registry import KERNEL_MODULE, PASS_MODULE, RUNTIME_MODULE
from conformance.backends.stages import StageError
from conformance.backends.user.functions import Parameters
from conformance.backends.user.importing import is_path
from conformance.core.errors import UsageError, folded, located, nearest
from conformance.ops import Catalogue
from conformance.workers.pool import Pool

_LOADER, _PASS = "load_onnx", "transform_onnx"
_SOURCES = "|".join(source.name for source in RUNTIME_MODULE.sources)
_NICKNAMES = {"pytorch": "torch", "eager": "torch", "onnxruntime": "ort", "onnx": "ort"}


@dataclass(frozen=True)
class ModuleRequest:
    """`named` holds the ops that the user named, if any."""

    catalogue: Catalogue
    registry: Registry
    named: Sequence[str]
    import_seconds: float

    @property
    def keywords(self) -> dict[str, list[str]]:
        """For each function that a module may offer."""
        ops = self.catalogue.ops.values()
        return {op.name: [*op.inputs, *op.definition.attributes] for op in ops} | {
            _LOADER: ["model"],
            _PASS: ["model"],
        }


def backends_of(word: str, wanted: ModuleRequest) -> tuple[list[Backend], list[str]]:
    """The backends that a word names, and notes for the verdict."""
    (module, source), named_ops = _parted(word), wanted.named
    name, functions = _name(module, wanted.registry), _functions(module, word, wanted)
    with located(module):
        kernels, notes = _kernels(functions, wanted)
        notes += _misspellings(functions, wanted.keywords)
        found = replace(KERNEL_MODULE, name=name, module=module, ops=kernels).backends
        found = found if kernels and not source else []
        if _PASS in functions and not source:
            own = f"{name}-pass" if kernels else name
            found += replace(PASS_MODULE, name=own, module=module).backends
        if _LOADER in functions:
            every = replace(RUNTIME_MODULE, name=name, module=module).backends
            found += [backend for backend in every if source in ("", backend.source.name)]
        elif source:
            raise UsageError(f"has no {_LOADER}, so it cannot run the {source} source")
        elif not found and not (named_ops and functions.keys() & wanted.catalogue.ops.keys()):
            lack = f"has no kernel named after an op, and no {_LOADER} or {_PASS}."
            raise UsageError(" ".join([lack, *(notes or ["See: opconform list ops"])]))
        elif (kernels or not found) and (lacking := [op for op in named_ops if op not in kernels]):
            notes.insert(0, f"has no kernel for {', '.join(lacking)}.")
    return found, [f"{module}: {note}" for note in notes]


def same(first: Backend, second: Backend) -> bool:
    """Whether they differ at most in how the module's path is spelled."""
    one, other = (
        replace(b.runtime, module=str(Path(b.runtime.module).resolve())) for b in (first, second)
    )
    return one == other


def _parted(word: str) -> tuple[str, str]:
    """`runtime.py:graph` and `runtime-graph` name one source of a runtime module."""
    match = re.fullmatch(rf"(.+)[:-]({_SOURCES})", word, re.IGNORECASE)
    return (match[1], match[2].lower()) if match and not Path(word).exists() else (word, "")


def existing(file: str) -> Path:
    path = Path(file).expanduser().absolute()
    if not path.exists():
        neighbours = [each.name for each in path.parent.glob("*.py")]
        close = difflib.get_close_matches(path.name, neighbours, n=1)
        raise UsageError(f"{file}: no such file." + "".join(f" Did you mean {c}?" for c in close))
    return path


def _name(module: str, registry: Registry) -> str:
    if not is_path(module):
        return module
    path = existing(module)
    name = path.parent.name if path.name == "__init__.py" else path.stem
    families = tuple(f"{b.runtime.name}-" for b in registry.backends.values() if b.source.name)
    if (
        name.lower() in registry.families
        or name.startswith(families)
        or re.search(f"-({_SOURCES})$", name)
    ):
        raise UsageError(
            f"{module}: {name} reads as the name of a built-in backend; rename the file"
        )
    return name


def _functions(module: str, word: str, wanted: ModuleRequest) -> Mapping[str, Parameters]:
    found: Mapping[str, Parameters] | None = None
    importable = all(part.isidentifier() for part in module.split("."))
    if is_path(module) or (
        importable and module.lower() not in (*wanted.registry.families, *_NICKNAMES)
    ):
        with Pool(wanted.import_seconds) as pool:
            try:
                found = pool.import_module(module)
            except StageError as error:
                raise UsageError(f"{module}: cannot be imported: {error.message}") from None
            pool.hand_on(module)
    if found is None:
        hint = nearest(_NICKNAMES.get(word.lower(), word), wanted.registry.families)
        raise UsageError(f"unknown backend {word!r}, and no module has that name. {hint}")
    return found


def _kernels(
    functions: Mapping[str, Parameters], wanted: ModuleRequest
) -> tuple[tuple[str, ...], list[str]]:
    kernels, notes = [], []
    for op in (op for op in wanted.named or wanted.catalogue.ops if op in functions):
        function, keywords = functions[op], wanted.keywords[op]
        takes = frozenset(keywords) if function.takes is None else function.takes
        inputs = wanted.catalogue.ops[op].definition.inputs
        optional = {name for name, default in inputs.items() if default is None}
        if function.needs <= set(keywords) <= takes | optional:
            kernels.append(op)
            continue
        call = f"it is called by keyword, as {op}({', '.join(keywords)})."
        if wanted.named or takes.intersection(keywords):
            raise UsageError(f"{op} has other parameters: {call}")
        notes.append(f"{op} is left out: {call}")  # A helper that happens to have the name.
    return tuple(kernels), notes


def _misspellings(
    functions: Mapping[str, Parameters], keywords: Mapping[str, list[str]]
) -> Iterator[str]:
    absent = [name for name in keywords if name not in functions]
    for name in sorted(functions.keys() - keywords.keys()):
        for meant in difflib.get_close_matches(folded(name), absent, n=1, cutoff=0.5):
            likeness = difflib.SequenceMatcher(None, folded(name), meant).ratio()
            takes = functions[name].takes
            if likeness >= 0.8 or (takes is not None and takes == set(keywords[meant])):
                yield f"{name} is not an op, and is left out. Did you mean {meant}?"
