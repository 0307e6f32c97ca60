"""From the words given to `--op` to ops: ours by name, and the formulas in users' files."""

import importlib.util
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from conformance.backends.user.importing import is_path
from conformance.core.errors import UsageError, folded, known_name, located
from conformance.core.op import Op
from conformance.ops import Catalogue
from conformance.planning.options import Options, words
from conformance.planning.user_backends import existing


@dataclass(frozen=True)
class WithFiles(Catalogue):
    """`named_files` holds each `FILE.py` or `FILE.py:name`, as the user wrote it."""

    named_files: tuple[str, ...]

    @cached_property
    def ops(self) -> Mapping[str, Op]:
        """All of a file's sound formulas, since a ledger may name one that the run leaves out."""
        found = dict(super().ops)
        homes = dict.fromkeys(map(folded, found), "the catalogue")
        for file, spelling in {_file(word): _parted(word)[0] for word in self.named_files}.items():
            asked = [name for w in self.named_files if _file(w) == file for name in _names(w)]
            for name, op in _ops_in(file).items():
                if name in asked and (home := homes.get(folded(name))):
                    raise UsageError(f"{spelling}: {home} also has an op named {name}; rename it")
                if isinstance(op, Op) and folded(name) not in homes:
                    found[name], homes[folded(name)] = op, spelling
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return WithFiles, (self.homes, self.named_files)  # Each process loads the ops for itself.


def with_files(catalogue: Catalogue, options: Options) -> Catalogue:
    """The only way in for a user's formulas: no case, ledger or results file makes us import one."""
    files = [word for word in words(options.op, "--op") if is_path(_parted(word)[0])]
    for word in files:  # Or the first to ask for an op, such as the ledger, would seem at fault.
        _file(word)
    every = tuple(dict.fromkeys([*named_files(catalogue), *files]))
    return WithFiles(catalogue.homes, every) if files else catalogue


def only_with_files(catalogue: Catalogue, options: Options) -> Catalogue:
    """For a command whose input names the op."""
    found = with_files(catalogue, options)
    for word in (word for word in words(options.op, "--op") if word not in named_files(found)):
        raise UsageError(f"here --op takes the file of your own op, as in my_ops.py, not {word!r}")
    return found


def named_ops(catalogue: Catalogue, options: Options) -> list[str]:
    found = [
        name
        for word in words(options.op, "--op")
        for name in (_names(word) if word in named_files(catalogue) else [word])
    ]
    return list(dict.fromkeys(catalogue.named(name).name for name in found))


def named_files(catalogue: Catalogue) -> Sequence[str]:
    return catalogue.named_files if isinstance(catalogue, WithFiles) else ()


def paths(catalogue: Catalogue) -> list[str]:
    return [_parted(word)[0] for word in named_files(catalogue)]


def _parted(word: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.+):([\w-]+)", word)
    return (match[1], match[2]) if match and not os.path.exists(word) else (word, "")


def _file(word: str) -> str:
    if not (path := existing(_parted(word)[0])).is_file():
        raise UsageError(f"{word}: --op takes a Python file, not a folder")
    return os.path.abspath(path)


def _names(word: str) -> list[str]:
    """Raises what is wrong with the file, or with a formula that the word asks for."""
    (spelling, name), file = _parted(word), _file(word)
    with located(spelling):
        ops = _ops_in(file)
        names = [known_name("formula", name, ops)] if name else list(ops)
        for error in (ops[name] for name in names):
            if isinstance(error, UsageError):
                raise error
    return names


def _ops_in(file: str) -> Mapping[str, Op | UsageError]:
    if not importlib.util.find_spec("torch"):
        raise UsageError("a formula needs PyTorch. Install it with: pip install torch")
    from conformance.kernels.ops.loading import ops_in

    return ops_in(file)
