"""Axes that are named by a formula of other axes, such as `past + 1` or `2*s0`."""

import ast
import bisect
import functools
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
# As sympy prints them, in any case.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "floor": math.floor,
    "ceiling": math.ceil,
    "min": min,
    "max": max,
}
_MOST_CHARACTERS, _LARGEST = 200, 2**31


def terms(axis: str, known: Collection[str]) -> list[str]:
    """The axes in a formula. A name such as `batch-size` is none, since its parts are no `known` axes."""
    tree = _parsed(axis)
    if tree is None or isinstance(tree, ast.Name):
        return []
    called = [each.func for each in ast.walk(tree) if isinstance(each, ast.Call)]
    names = [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in called]
    return list(dict.fromkeys(names)) if all(name in known for name in names) else []


def size_of(formula: str, sizes: Mapping[str, int]) -> int | None:
    """None if it gives no size."""
    try:
        size = math.floor(_value(_parsed(formula), sizes))
    except (LookupError, ArithmeticError, TypeError):
        return None
    return size if size >= 0 else None


def solved(formula: str, size: int, term: str, sizes: Mapping[str, int]) -> int | None:
    """The least size of the `term` at which the formula, which must grow with it, has that size."""

    def at(tried: int) -> int:
        found = size_of(formula, {**sizes, term: tried})
        return -1 if found is None else found

    least = bisect.bisect_left(range(_LARGEST), size, key=at)
    return least if at(least) == size else None


@functools.cache
def _parsed(axis: str) -> ast.expr | None:
    try:
        return ast.parse(axis, mode="eval").body if len(axis) <= _MOST_CHARACTERS else None
    except (SyntaxError, ValueError):
        return None


def _value(tree: ast.expr | None, sizes: Mapping[str, int]) -> float:
    match tree:
        case ast.Name(name):
            return sizes[name]
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, sizes)
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_value(left, sizes), _value(right, sizes))
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name.lower()](*(_value(each, sizes) for each in arguments))
    raise TypeError
