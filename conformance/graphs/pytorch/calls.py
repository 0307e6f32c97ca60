"""The calls that a program may make, and how a node is spelled as one. Nothing else is ever run.

In a spelling, `{name}` is the node's attribute of that name, or else its next tensor. `name=` is an
attribute that may be left out. `{tensors}` takes all of the tensors. `{index}` is an attribute such as
`'..., 1::2, @'`, in which each `@` takes a tensor.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

from conformance.core.dtypes import BOOLEAN, FLOATS, INTEGERS
from reports.format.graphs import GraphNode

_SIGNS = {
    "mul": "*",
    "floor_divide": "//",
    "remainder": "%",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
}
# Of each method, the arguments.
_VIEWS = {
    "view": "{shape}",
    "view_as": "{other}",
    "t": "",
    "transpose": "{dim0}, {dim1}",
    "permute": "{dims}",
    "movedim": "{source}, {destination}",
    "squeeze": "dim=",
    "unsqueeze": "{dim}",
    "unflatten": "{dim}, {sizes}",
    "select": "{dim}, {at}",
    "narrow": "{dim}, {start}, {length}",
    "diagonal": "offset=, dim1=, dim2=",
    "split": "{size}, dim=",
    "chunk": "{chunks}, dim=",
    "unbind": "dim=",
    "detach": "",
}
_OVERLAPPING_VIEWS = {
    "expand": "{shape}",
    "expand_as": "{other}",
    "unfold": "{dim}, {size}, {step}",
}
_VIEWS_OR_COPIES = {"reshape": "{shape}", "flatten": "start_dim=, end_dim=", "contiguous": ""}
_CASTS = {"to": "{dtype}", "type_as": "{other}"}
_ALSO_IN_PLACE = {
    **dict.fromkeys(("neg", "abs", "relu", "sigmoid", "tanh", "exp", "sqrt", "reciprocal"), ""),
    **dict.fromkeys(("floor", "ceil", "trunc", "round", "sign", "logical_not"), ""),
    **dict.fromkeys(("fmod", "logical_and", "logical_or", "logical_xor"), "{other}"),
    **dict.fromkeys(("tril", "triu"), "diagonal="),
    "pow": "{exponent}",
    "clamp": "min=, max=",
    "clamp_min": "{min}",
    "clamp_max": "{max}",
    "cumsum": "{dim}, dtype=",
    "masked_fill": "{mask}, {value}",
    "masked_scatter": "{mask}, {source}",
    "index_fill": "{dim}, {indices}, {value}",
    "index_add": "{dim}, {indices}, {source}, alpha=",
    "index_copy": "{dim}, {indices}, {source}",
    "scatter": "{dim}, {indices}, {source}",
    "scatter_add": "{dim}, {indices}, {source}",
    "addcmul": "{first}, {second}, value=",
}
_METHODS = {
    **_VIEWS,
    **_OVERLAPPING_VIEWS,
    **_VIEWS_OR_COPIES,
    **_CASTS,
    **_ALSO_IN_PLACE,
    **{f"{name}_": arguments for name, arguments in _ALSO_IN_PLACE.items()},
    **dict.fromkeys(("mul_", "floor_divide_", "remainder_", "copy_"), "{other}"),
    **dict.fromkeys(("bitwise_and_", "bitwise_or_", "bitwise_xor_"), "{other}"),
    **dict.fromkeys(("add_", "sub_"), "{other}, alpha="),
    **dict.fromkeys(("sum", "mean", "prod"), "dim=, keepdim=, dtype="),
    **dict.fromkeys(("amax", "amin", "max", "min", "argmax", "argmin"), "dim=, keepdim="),
    **dict.fromkeys(("any", "all", "logsumexp"), "dim=, keepdim="),
    **dict.fromkeys(("var", "std"), "dim=, correction=, keepdim="),
    **dict.fromkeys(("softmax", "log_softmax"), "{dim}"),
    **dict.fromkeys(("clone", "zero_", "nonzero"), ""),
    **dict.fromkeys(("gather", "index_select"), "{dim}, {indices}"),
    "div_": "{other}, rounding_mode=",
    "fill_": "{value}",
    "count_nonzero": "dim=",
    "masked_select": "{mask}",
    "sort": "dim=, descending=",
    "topk": "{k}, dim=, largest=",
    "flip": "{dims}",
    "roll": "{shifts}, dims=",
    "repeat": "{repeats}",
    "tile": "{dims}",
    "repeat_interleave": "{repeats}, dim=",
    "new_full": "{shape}, {value}, dtype=",
}
_FUNCTIONS = {
    **dict.fromkeys(("maximum", "minimum"), "{input}, {other}"),
    **dict.fromkeys(("cat", "stack"), "{tensors}, dim="),
    **dict.fromkeys(("zeros_like", "ones_like"), "{input}, dtype="),
    "full_like": "{input}, {value}, dtype=",
    "where": "{condition}, {input}, {other}",
    "slice_scatter": "{input}, {source}, dim=, start=, end=, step=",
    "select_scatter": "{input}, {source}, {dim}, {at}",
}
# The first spelling that fits a node is taken.
SPELLINGS: dict[str, tuple[str, ...]] = {
    **{name: (f"{{input}} {sign} {{other}}",) for name, sign in _SIGNS.items()},
    **{name: (f"{{input}}.{name}({arguments})",) for name, arguments in _METHODS.items()},
    **{name: (f"torch.{name}({arguments})",) for name, arguments in _FUNCTIONS.items()},
    "add": ("{input} + {other}", "torch.add({input}, {other}, alpha=)"),
    "sub": ("{input} - {other}", "torch.sub({input}, {other}, alpha=)"),
    "div": ("{input} / {other}", "torch.div({input}, {other}, rounding_mode=)"),
    "matmul": ("{input} @ {other}",),
    "bitwise_not": ("~{input}",),
    "pad": ("torch.nn.functional.pad({input}, {pad}, mode=, value=)",),
    "arange_like": ("torch.arange({input}.shape[{dim}], dtype=, device={input}.device)",),
    "getitem": ("{input}[{index}]",),
    "setitem_": ("{input}[{index}] = {value}",),
    **{
        name: tuple(
            f"{{input}}.{name}({indices}, {{values}}, accumulate=)"
            for indices in ("({first},)", "({first}, {second})")
        )
        for name in ("index_put", "index_put_")
    },
}
VIEWS, CASTS = frozenset([*_VIEWS, "getitem"]), frozenset(_CASTS)
OVERLAPPING_VIEWS, VIEWS_OR_COPIES = frozenset(_OVERLAPPING_VIEWS), frozenset(_VIEWS_OR_COPIES)
GIVE_SEQUENCES = frozenset(["split", "chunk", "unbind"])

_WORDS = {
    "rounding_mode": ("floor", "trunc"),
    "mode": ("constant", "reflect", "replicate", "circular"),
    "dtype": FLOATS + INTEGERS + BOOLEAN,
}
_FIELD, _OPTION = re.compile(r"\{(\w+)\}"), re.compile(r"(, )?(\w+)=(?=[,)])")
_NUMBER = "(-?(0|[1-9][0-9]{0,18}))"
_INDEX = re.compile(rf"@|None|\.\.\.|{_NUMBER}|{_NUMBER}?(:{_NUMBER}?){{1,2}}")


def spelled(node: GraphNode) -> str:
    """Its call as Python, without what it is assigned to. Raises `ValueError`."""
    spelling, operands = _fitting(node)

    def option(found: re.Match[str]) -> str:
        name = found[2]
        return f"{found[0]}{_literal(name, node.attrs[name])}" if name in node.attrs else ""

    text = _OPTION.sub(option, spelling).replace("(, ", "(")
    return _FIELD.sub(lambda found: operands[found[1]], text)


def tensors_of(node: GraphNode) -> dict[str, str]:
    """The operands that are one tensor each, by the names that its spelling has for them."""
    return {name: text for name, text in _fitting(node)[1].items() if text in node.inputs}


def _fitting(node: GraphNode) -> tuple[str, dict[str, str]]:
    if node.kind not in SPELLINGS:
        raise ValueError(f"a program cannot call {node.kind}")
    for spelling in SPELLINGS[node.kind]:
        fields = [*dict.fromkeys(_FIELD.findall(spelling))]
        known = {*fields, *(name for _, name in _OPTION.findall(spelling))} - {"tensors"}
        left = [*node.inputs]
        if left and all(left) and known.issuperset(node.attrs):
            operands = {name: _operand(name, node.attrs, left) for name in fields}
            if not left and all(operands.values()):
                return spelling, operands
    raise ValueError(f"{node} does not fit {' or '.join(SPELLINGS[node.kind])}")


def _operand(name: str, attrs: Mapping[str, Any], left: list[str]) -> str:
    """Takes its tensors from those that are `left`. Empty if there are too few."""

    def tensor() -> str:
        return left.pop(0) if left else ""

    if name == "tensors":
        return f"[{', '.join([tensor() for _ in range(len(left))])}]"
    if name != "index":
        return _literal(name, attrs[name]) if name in attrs else tensor()
    parts = [each.strip() for each in str(attrs.get(name, "")).split(",")]
    if not all(map(_INDEX.fullmatch, parts)):
        raise ValueError(f"index: {attrs.get(name)!r} is not an index, such as '..., 1::2, @'")
    parts = [tensor() if each == "@" else each for each in parts]
    return ", ".join(parts) if all(parts) else ""


def _literal(name: str, value: Any) -> str:
    if name in _WORDS:
        if value not in _WORDS[name]:
            raise ValueError(f"{name}: {value!r} is none of {', '.join(_WORDS[name])}")
        return f"torch.{value}" if name == "dtype" else f'"{value}"'
    if isinstance(value, tuple) and all(type(each) is int for each in value):
        return repr(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    raise ValueError(f"{name}: {value!r} is not a number, nor a list of whole numbers")
