"""Where the modules and ledgers lie that the user named from the folder in which a run started.

`Run.paths` leads to each from the folder of the results, so a command can find it from anywhere.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from reports.format.results import Results

FILE_OPTIONS = ("--op", "--ledger")


def parted(word: str) -> tuple[str, str]:
    """`runtime.py:graph` names a file, and a part of it."""
    name = re.sub(r":\w+\Z", "", word)
    return name, word[len(name) :]


def anchored(results: Results, folder: Path, source: Path | None = None) -> Results:
    """As they are to be stored in `folder`. `source` is the folder that they were read from."""
    names = sorted({parted(word)[0] for word in _words(results)})
    found = {name: _stored(results, source, name) or _in_working_folder(name) for name in names}
    paths = {name: _from(folder, file) for name, file in found.items() if file}
    others = tuple(anchored(each, folder, source) for each in results.others)
    return replace(results, run=replace(results.run, paths=paths), others=others)


def from_here(results: Results, source: Path, word: str) -> str:
    """The word as it reads in the working folder, for results that were read from `source`."""
    name, part = parted(word)
    file, here = _stored(results, source, name), _in_working_folder(name)
    if not file or (here and here.samefile(file)):
        return word
    return f"{file}{part}"


def _words(results: Results) -> Iterator[str]:
    for finding in results.findings:
        pairs = (option.partition("=") for option in finding.options)
        yield from (value for flag, _, value in pairs if flag in FILE_OPTIONS)
        yield from filter(None, [finding.selector])
    for each in results.check.configurations if results.check else ():
        yield from [each.inspection.selector] if each.inspection else []


def _stored(results: Results, source: Path | None, name: str) -> Path | None:
    if not (source and name in results.run.paths):
        return None
    file = os.path.normpath(
        source.resolve() / results.run.paths[name]
    )  # `source` may not exist yet.
    return Path(file) if os.path.isfile(file) else None


def _in_working_folder(name: str) -> Path | None:
    """A module may also be named as for `import`. An absolute path holds everywhere as it is."""
    if os.path.isabs(name):
        return None
    module = name.replace(".", "/") if all(map(str.isidentifier, name.split("."))) else name
    files = (name, f"{module}.py", f"{module}/__init__.py")
    return next((Path(file) for file in files if name and os.path.isfile(file)), None)


def _from(folder: Path, file: Path) -> str:
    """`..` leads out of where a linked folder really lies. A linked file keeps its name."""
    return Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()
