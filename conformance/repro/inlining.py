"""Copies functions out of our source, with all that they need, so that a script cannot drift."""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_OURS = ("conformance", "reference", "reports", "opconform")


@dataclass
class Inliner:
    """`provided` names what the script defines by itself. `imports` collects what it must import."""

    provided: frozenset[str] = frozenset()
    imports: set[str] = field(default_factory=set)
    _homes: dict[str, str] = field(default_factory=dict)

    def take(self, module: str, *names: str) -> str:
        """The definitions, each after those that it uses, and without any taken before."""
        return "\n\n\n".join(text for name in names for text in self._resolved(module, name))

    def _resolved(self, module: str, name: str) -> Iterator[str]:
        if name in self.provided:
            return
        for node in _parsed(module)[1].body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from self._imported(node, name)
            elif name in _defined(node):
                if name not in self._homes:
                    self._homes[name] = module
                    yield from self._copied(module, node)
                elif self._homes[name] != module:
                    raise RuntimeError(f"{module} and {self._homes[name]} both define {name}")

    def _imported(self, node: ast.Import | ast.ImportFrom, name: str) -> Iterator[str]:
        for alias in node.names:
            if (alias.asname or alias.name.partition(".")[0]) != name:
                continue
            if isinstance(node, ast.Import):
                self.imports.add(f"import {ast.unparse(alias)}")
            elif str(node.module).partition(".")[0] in _OURS:
                yield from self._resolved(str(node.module), name)
            else:
                self.imports.add(f"from {node.module} import {ast.unparse(alias)}")

    def _copied(self, module: str, node: ast.stmt) -> Iterator[str]:
        siblings = _siblings(module)
        cuts = list(_annotations(node))
        for each in ast.walk(node):
            match each:  # `vision.nms` becomes `nms`.
                case ast.Attribute(ast.Name(owner) as start, attribute) if owner in siblings:
                    yield from self._resolved(siblings[owner], attribute)
                    cuts.append((_start(start), (start.lineno, _end(start)[1] + 1)))
        text = _text(module, node, cuts)
        for name in names_in(text):
            yield from self._resolved(module, name)
        yield text


def names_in(code: str) -> list[str]:
    nodes = ast.walk(ast.parse(code))
    return list(dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name)))


Place = tuple[int, int]  # A line, and a byte in it.


def _start(node: ast.expr | ast.stmt) -> Place:
    return node.lineno, node.col_offset


def _end(node: ast.expr | ast.stmt) -> Place:
    return node.end_lineno or 0, node.end_col_offset or 0


def _annotations(node: ast.stmt) -> Iterator[tuple[Place, Place]]:
    """Where the signatures' annotations are, as the formatter lays them out. They only add imports."""
    for each in ast.walk(node):
        if isinstance(each, ast.arg) and each.annotation:
            yield (each.lineno, each.col_offset + len(each.arg)), _end(each.annotation)
        elif isinstance(each, ast.FunctionDef) and (returns := each.returns):
            yield (returns.lineno, returns.col_offset - len(" -> ")), _end(returns)


def _text(module: str, node: ast.stmt, cuts: list[tuple[Place, Place]]) -> str:
    lines = _parsed(module)[0].splitlines()
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    lines = lines[: node.end_lineno]
    for (top, left), (bottom, right) in sorted(cuts, reverse=True):
        lines[top - 1 : bottom] = [lines[top - 1][:left] + lines[bottom - 1][right:]]
    text = b"\n".join(lines[first - 1 :]).decode()
    return re.sub(r"^def \w+\(\n[^)#]*\):$", _on_one_line, text, flags=re.MULTILINE)


def _on_one_line(signature: re.Match[str]) -> str:
    """Without its annotations, a signature often fits."""
    line = " ".join(signature[0].split()).replace("( ", "(").replace(", )", ")").replace(" )", ")")
    return line if len(line) <= 100 else signature[0]


def _defined(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign(targets):
            return [name for target in targets for name in names_in(ast.unparse(target))]
    return []


def _siblings(module: str) -> dict[str, str]:
    """The modules of ours that it imports whole."""
    found = {
        alias.name: f"{node.module}.{alias.name}"
        for node in _parsed(module)[1].body
        if isinstance(node, ast.ImportFrom) and str(node.module).partition(".")[0] in _OURS
        for alias in node.names
    }
    return {name: path for name, path in found.items() if _file(path).is_file()}


def _file(module: str) -> Path:
    path = _ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@functools.cache
def _parsed(module: str) -> tuple[bytes, ast.Module]:
    source = _file(module).read_bytes()
    return source, ast.parse(source)
