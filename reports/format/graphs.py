"""A node of a graph as a line of text: `a, b = Split(x, sizes, axis=1)`.

Cases, ledger patterns and the pages share this notation. It is parsed, and never executed.
"""

import ast
import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

GRAPH_OP = "graph"  # The `op` of a generated graph's case, cells and findings.
_NUMBERS = {"inf": math.inf, "nan": math.nan}
_LONGEST_LINE = 2000


@dataclass(frozen=True, eq=False)
class GraphNode:
    """`kind` has its domain, unless that is ONNX's own. An absent input or output is empty. The one
    is written as None, and the other as `_`. In a pattern, `kind` may list several, as in `Add|Sub`.
    """

    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """That of its first output."""
        return next(filter(None, self.outputs))

    @property
    def written_attrs(self) -> tuple[str, ...]:
        return tuple(f"{name}={_listed(value)!r}" for name, value in self.attrs.items())

    def __str__(self) -> str:
        given = [*(name or "None" for name in self.inputs), *self.written_attrs]
        outputs = ", ".join(name or "_" for name in self.outputs)
        kind = f"({self.kind})" if "|" in self.kind else self.kind
        return f"{outputs} = {kind}({', '.join(given)})"


@functools.lru_cache(maxsize=4096)
def node_from(line: str) -> GraphNode:
    """Raises `ValueError`."""
    if len(line) > _LONGEST_LINE:
        raise ValueError(f"a node is longer than the limit of {_LONGEST_LINE:,} characters")
    try:
        match ast.parse(line.strip()).body:
            case [ast.Assign(targets=[target], value=ast.Call() as call)]:
                names = map(_name, getattr(target, "elts", [target]))
                outputs = tuple("" if name == "_" else name for name in names)
                attrs = {each.arg: _value(each.value) for each in call.keywords if each.arg}
                if any(outputs) and len(attrs) == len(call.keywords):
                    return GraphNode(_kind(call.func), tuple(map(_name, call.args)), outputs, attrs)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise ValueError(f"{line[:80]!r} is not a node, such as 'y = Transpose(x, perm=[1, 0])'")


def node_types(nodes: Iterable[GraphNode]) -> tuple[str, ...]:
    return tuple(node.kind for node in nodes if node.kind != "Constant")


def _name(tree: ast.expr) -> str:
    match tree:
        case ast.Name(id=name):
            return name
        case ast.Constant(value=None):
            return ""
    raise ValueError


def _kind(tree: ast.expr) -> str:
    match tree:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=domain, attr=name):
            return f"{_kind(domain)}.{name}"
        case ast.BinOp(left=first, op=ast.BitOr(), right=second):
            return f"{_kind(first)}|{_kind(second)}"
    raise ValueError


def _value(tree: ast.expr) -> Any:
    match tree:
        case ast.Constant(value=bool() | int() | float() | str() | None as value):
            return value
        case ast.Name(id=name) if name in _NUMBERS:
            return _NUMBERS[name]
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(int() | float()) | ast.Name() as size):
            return -_value(size)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {str(key and _value(key)): _value(value) for key, value in pairs}
    raise ValueError


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(each) for key, each in value.items()}
    return [*map(_listed, value)] if isinstance(value, tuple | list) else value
