"""A motif: a few nodes that an optimiser looks for, written as nested calls on a tensor `x`.

    "m = ReduceMean(x, axes=[-1]); Mul(Sub(x, m), 0.5 | c)"

The text is parsed, and never executed.

- `Kind(x)` alone draws its other operands and its attributes from its recipe. With more arguments
  it has just those, and with `...` among them, the recipe fills in the rest.
- A named argument is an attribute or an input, whichever the opset has. `outputs=2` asks for two.
- A number is a constant of its neighbour's dtype, and a list is one of int64.
- `a | b` is one of the two, also for kinds, as in `(Add | Sub)(x, c)`.
- `y` and `z` are inputs like `x`, `c` and `d` are constants that broadcast with it, `s` and `t` are
  constants of one element, and `m` and `n` are masks. Each is the same wherever it stands.
- A name in lower case calls a function of `operands`, or one of `_WORDS`.
"""

import ast
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.core.dtypes import FLOATS, INTEGERS
from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Tensor
from conformance.graphs.onnx.generating.mutations import BROADCASTING
from conformance.graphs.onnx.generating.recipes import any_op, elementwise, moves, op, quantized

Body = str | Callable[[Builder, Tensor], Tensor]

NUMBERS = FLOATS + INTEGERS
_NODES_OF_A_FUNCTION = 3


def _qdq(g: Builder, x: Tensor) -> Tensor:
    return op(g, "DequantizeLinear", op(g, "QuantizeLinear", x))


_WORDS: dict[str, Callable[..., Any]] = {
    **{
        name: each
        for name, each in inspect.getmembers(operands, inspect.isfunction)
        if each.__module__ == operands.__name__
    },
    "any": any_op,
    "like_it": lambda g, x: op(g, x.kind, x),  # Another node of the kind that made it.
    "qdq": _qdq,
    "requantized": quantized.requantized,
    "codes": quantized.codes,
    "target": elementwise.target,
    "regrouped": moves.regrouped,
}
_UNBOUND = {
    **dict.fromkeys("yz", operands.like),
    **dict.fromkeys("cd", operands.const),
    **dict.fromkeys("st", operands.scalar),
    **dict.fromkeys("mn", operands.mask),
}


@dataclass(frozen=True)
class Motif:
    """`x` has one of the `dtypes`, and that `shape` or else one of the `ranks`. The motif comes up
    `weight` times as often as the rarest, and a share of it is `mutated`.

    Its graph has one of its `opsets`, if it names any that is wanted. If it is `dynamic`, most often
    so is every axis of that graph.
    """

    body: Body
    ranks: Sequence[int] = (0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5)
    shape: tuple[int, ...] | None = None
    dtypes: Sequence[str] = FLOATS
    weight: int = 1
    mutated: float = 0.5
    opsets: Sequence[int] = ()
    dynamic: bool = False

    @functools.cached_property
    def statements(self) -> list[ast.stmt]:
        return ast.parse(" ".join(str(self.body).split())).body

    @functools.cached_property
    def length(self) -> int:
        """About how many nodes it has at most."""
        if callable(self.body):
            return _NODES_OF_A_FUNCTION
        return max(sum(map(_length, self.statements)), 1)

    def built(self, g: Builder, x: Tensor) -> Tensor:
        """Raises `Rejected`."""
        if callable(self.body):
            return self.body(g, x)
        reader = _Reader(g, {"x": x, "inf": math.inf})
        return [reader.value(each) for each in self.statements][-1]


def motifs(*bodies: Body, **facts: Any) -> list[Motif]:
    return [Motif(body, **facts) for body in bodies]


def traps(*bodies: Body, **facts: Any) -> list[Motif]:
    """Motifs that are near misses already."""
    return motifs(*bodies, mutated=0, **facts)


def _length(tree: ast.AST) -> int:
    if isinstance(tree, ast.BinOp):
        return max(_length(tree.left), _length(tree.right))
    name = getattr(tree.func, "id", "Kind") if isinstance(tree, ast.Call) else ""
    own = {"qdq": 2, "again": 1, "any": 1}.get(name, name[:1].isupper())
    return own + sum(map(_length, ast.iter_child_nodes(tree)))


def _options(tree: ast.AST) -> list[ast.AST]:
    return [*_options(tree.left), *_options(tree.right)] if isinstance(tree, ast.BinOp) else [tree]


@dataclass(frozen=True)
class _Reader:
    g: Builder
    names: dict[str, Any]

    def value(self, tree: ast.AST) -> Any:
        match tree:
            case ast.Call(func=callee, args=given, keywords=named):
                return self._called(callee, given, named)
            case ast.Name(id=name):
                if name not in self.names:
                    self.names[name] = _UNBOUND[name](self.g, self.names["x"])
                return self.names[name]
            case ast.Constant(value=value):
                return value
            case ast.BinOp(op=ast.BitOr()):
                return self.value(self.g.pick(*_options(tree)))
            case ast.UnaryOp(op=ast.USub(), operand=number):
                return -self.value(number)
            case ast.List(elts=items):
                return [*map(self.value, items)]
            case ast.Dict():
                return ast.literal_eval(tree)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self.names[name] = self.value(value)
                return self.names[name]
            case ast.Expr(value=value):
                return self.value(value)
        raise SyntaxError(f"a motif cannot hold {ast.unparse(tree)}")

    def _called(self, callee: ast.AST, given: list[ast.expr], keywords: list[ast.keyword]) -> Any:
        kind = self.g.pick(*_options(callee)).id  # type: ignore[attr-defined]
        values = [*map(self.value, given)]
        named = {str(each.arg): self.value(each.value) for each in keywords}
        if kind[0].islower():
            return _WORDS[kind](self.g, *values, **named)
        if any(each is ... for each in values) or (len(values) == 1 and not named):
            first, *others = (each for each in values if each is not ...)
            return op(self.g, kind, self._tensor(first), *others, **named)
        if kind in BROADCASTING:
            values = self._with_numbers_as_tensors(values, int(kind == "Where"))
        return self.g.node(kind, *values, **named)

    def _tensor(self, value: Any) -> Tensor:
        return (
            value if isinstance(value, Tensor) else operands.filled(self.g, self.names["x"], value)
        )

    def _with_numbers_as_tensors(self, values: list[Any], start: int) -> list[Any]:
        """So that a mutation can change them."""
        beside = next(
            (each for each in values[start:] if isinstance(each, Tensor)), self.names["x"]
        )
        return [
            operands.filled(self.g, beside, each) if isinstance(each, int | float) else each
            for each in values
        ]
