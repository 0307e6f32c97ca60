"""What a user's module offers: its backends, and hints about functions that just miss."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import reference
from conformance import backends, ops
from conformance.backends.importing import is_path
from conformance.backends.offers import Function
from conformance.backends.stages import StageError
from conformance.errors import UsageError, folded, located, nearest
from conformance.program import Backend
from conformance.workers.pool import Pool

_OURS = (*backends.BACKENDS, *backends.FAMILIES)
_LIBRARY_NAMES = {"pytorch": "torch", "eager": "torch", "onnxruntime": "ort", "onnx": "ort"}
_LOADER = "load_onnx"


def backends_of(
    word: str, named_ops: Sequence[str], import_seconds: float
) -> tuple[list[Backend], list[str]]:
    """The backends that a word names, and notes for the verdict."""
    module, source = _parted(word)
    name, functions = _name(module), _functions(module, word, import_seconds)
    with located(module):
        kernels, notes = _kernels(functions, named_ops)
        notes += _misspellings(functions)
        found = [Backend(name, None, "kernels", module, kernels)] if kernels and not source else []
        if _LOADER in functions:
            sources = [source] if source else backends.SOURCES
            found += [Backend(f"{name}-{each}", each, "runtimes", module) for each in sources]
        elif source:
            raise UsageError(f"has no {_LOADER}, so it cannot run the {source} source")
        elif not functions.keys() & set(ops.NAMES) or not (kernels or named_ops):
            lack = f"has no kernel named after an op, and no {_LOADER}."
            raise UsageError(" ".join([lack, *(notes or ["See: opconform list ops"])]))
        elif lacking := [op for op in named_ops if op not in kernels]:
            notes.insert(0, f"has no kernel for {', '.join(lacking)}.")
    return found, [f"{module}: {note}" for note in notes]


def same(first: Backend, second: Backend) -> bool:
    """Whether they differ at most in how the module's path is spelled."""
    one, other = (replace(b, module=str(Path(b.module).resolve())) for b in (first, second))
    return one == other


def _parted(word: str) -> tuple[str, str]:
    """`runtime.py:graph` and `runtime-graph` name one source of a runtime module."""
    match = re.fullmatch(rf"(.+)[:-]({'|'.join(backends.SOURCES)})", word, re.IGNORECASE)
    return (match[1], match[2].lower()) if match and not Path(word).exists() else (word, "")


def existing(file: str) -> Path:
    path = Path(file).expanduser().absolute()
    if not path.exists():
        neighbours = [each.name for each in path.parent.glob("*.py")]
        close = difflib.get_close_matches(path.name, neighbours, n=1)
        raise UsageError(f"{file}: no such file." + "".join(f" Did you mean {c}?" for c in close))
    return path


def _name(module: str) -> str:
    if not is_path(module):
        return module
    path = existing(module)
    name = path.parent.name if path.name == "__init__.py" else path.stem
    # Our ledger's entries would be taken to speak of it.
    if name.lower() in _OURS or re.search(rf"^(ort|tvm)-|-({'|'.join(backends.SOURCES)})$", name):
        raise UsageError(
            f"{module}: {name} reads as the name of a built-in backend; rename the file"
        )
    return name


def _functions(module: str, word: str, seconds: float) -> Mapping[str, Function]:
    found: Mapping[str, Function] | None = None
    importable = all(part.isidentifier() for part in module.split("."))
    if is_path(module) or (importable and module.lower() not in (*_OURS, *_LIBRARY_NAMES)):
        with Pool(seconds) as pool:
            try:
                found = pool.import_module(module)
            except StageError as error:
                raise UsageError(f"{module}: cannot be imported: {error.message}") from None
            pool.hand_on(module)
    if found is None:
        hint = nearest(_LIBRARY_NAMES.get(word.lower(), word), _OURS)
        raise UsageError(f"unknown backend {word!r}, and no module has that name. {hint}")
    return found


def _kernels(
    functions: Mapping[str, Function], named_ops: Sequence[str]
) -> tuple[tuple[str, ...], list[str]]:
    kernels, notes = [], []
    for op in (op for op in named_ops or ops.NAMES if op in functions):
        function, keywords = functions[op], _keywords(op)
        takes = frozenset(keywords) if function.takes is None else function.takes
        if function.needs <= set(keywords) <= takes:
            kernels.append(op)
            continue
        wanted = f"it is called by keyword, as {op}({', '.join(keywords)})."
        if named_ops or takes.intersection(keywords):
            raise UsageError(f"{op} has other parameters: {wanted}")
        notes.append(f"{op} is left out: {wanted}")  # A helper that happens to have the name.
    return tuple(kernels), notes


def _misspellings(functions: Mapping[str, Function]) -> Iterator[str]:
    absent = [name for name in (*ops.NAMES, _LOADER) if name not in functions]
    for name in sorted(functions.keys() - {*ops.NAMES, _LOADER}):
        for meant in difflib.get_close_matches(folded(name), absent, n=1, cutoff=0.5):
            likeness = difflib.SequenceMatcher(None, folded(name), meant).ratio()
            takes = functions[name].takes
            if likeness >= 0.8 or (takes is not None and takes == set(_keywords(meant))):
                yield f"{name} is not an op, and is left out. Did you mean {meant}?"


def _keywords(name: str) -> list[str]:
    if name == _LOADER:
        return ["model"]
    definition = getattr(reference, name)
    return [*definition.inputs, *definition.attributes]
