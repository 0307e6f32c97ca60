"""Copies functions out of our source, with all that they need, so that a script cannot drift."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from conformance.backends.source_files import parsed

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
        for node in parsed(module)[1].body:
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
        first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
        text = b"\n".join(parsed(module)[0].splitlines()[first - 1 : node.end_lineno]).decode()
        for name in names_in(text):
            yield from self._resolved(module, name)
        yield text


def names_in(code: str) -> list[str]:
    nodes = ast.walk(ast.parse(code))
    return list(dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name)))


def _defined(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign(targets):
            return [name for target in targets for name in names_in(ast.unparse(target))]
    return []
