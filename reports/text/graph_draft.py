"""The entry of a draft ledger for a finding in graphs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from reports.format.graphs import GRAPH_OP, GraphNode, node_from
from reports.format.results import Finding
from reports.format.symptoms import WRONG_VALUES
from reports.text.toml import assignments, flat, inline, one_to_a_line

_PATTERN = "[[divergence.in_graphs]]"
_WITH_A_MESSAGE = ("exception", "invalid")


def graph_entry(finding: Finding, fields: Mapping[str, Any]) -> str:
    """`fields` are those that an op's entry has too."""
    case = finding.smallest.case
    symptom = WRONG_VALUES[0] if finding.symptom in WRONG_VALUES else finding.symptom
    head = ["[[divergence]]", *assignments({**fields, "symptoms": [symptom]})]
    tables = [head, _of_the_smallest(finding), _of_the_others(finding), _witness(finding, case)]
    return "\n\n".join("\n".join(lines) for lines in tables if lines)


def is_of_any_nodes(finding: Finding) -> bool:
    """Whether its graphs need have no type of node in common."""
    kinds = finding.node_types
    return finding.op == GRAPH_OP and (not kinds or bool(finding.rewrite and kinds[1:]))


def _of_the_smallest(finding: Finding) -> list[str]:
    case = finding.smallest.case
    every = [*_nodes(case)]
    nodes = [node for node in every if node.kind != "Constant"] or every
    message = _lasting(finding.smallest.detail, every) if finding.symptom in _WITH_A_MESSAGE else ""
    fields = {"rewrite": finding.rewrite or None, "messages": [message] if message else None}
    hints = one_to_a_line("when", [*_conditions(case, nodes)])
    return [
        _PATTERN,
        *one_to_a_line("nodes", [str(replace(node, attrs={})) for node in nodes]),
        *assignments(fields),
        "# These hold for the witness:",
        *(f"# {line}" for line in hints),
    ]


def _of_the_others(finding: Finding) -> list[str]:
    """All that a finding's graphs are known to share: the rewrite, or else their types of node."""
    if finding.count < 2:
        return []
    is_any = is_of_any_nodes(finding)
    kinds = ["Any"] if is_any else finding.node_types
    shared = "this rewrite" if finding.rewrite and is_any else "these nodes, however they are wired"
    return [
        f"# {finding.count} graphs showed it, and the others may differ from the smallest.",
        f"# This takes any that is wrong through {shared}. Delete it to see which they are.",
        _PATTERN,
        *assignments({"nodes": [f"t{at} = {kind}()" for at, kind in enumerate(kinds, 1)]}),
        *assignments({"rewrite": finding.rewrite or None}),
    ]


def _witness(finding: Finding, case: Mapping[str, Any]) -> list[str]:
    others = {k: v for k, v in case.items() if k not in ("format", "nodes") and v != {}}
    return [
        "[divergence.witness]",
        f"backend = {inline(finding.backend)}",
        *one_to_a_line("case.nodes", [*map(str, _nodes(case))]),
        *assignments({f"case.{k}": v for k, v in others.items() if re.fullmatch(r"\w+", k, re.A)}),
    ]


def _nodes(case: Mapping[str, Any]) -> Iterator[GraphNode]:
    """A stored case is any object."""
    for line in flat(case.get("nodes", [])):
        try:
            yield node_from(str(line))
        except ValueError:
            continue


def _lasting(message: str, nodes: Sequence[GraphNode]) -> str:
    """Its longest stretch of words, since names, numbers and paths differ from graph to graph."""
    names = {name for node in nodes for name in (*node.inputs, *node.outputs)}
    marked = re.sub(
        r"\w+", lambda word: "0" if word[0] in names else word[0], message.split(": ", 1)[-1]
    )
    stretches = re.split(r"[\w.-]*[\d/][\w./-]*|[^\w ,.-]", marked)
    return max((each.strip(" ,.-") for each in stretches), key=len)


def _conditions(case: Mapping[str, Any], nodes: Sequence[GraphNode]) -> Iterator[dict[str, Any]]:
    read = {name for node in nodes for name in node.inputs}
    for kind in ("inputs", "constants"):
        given = case[kind] if isinstance(case.get(kind), dict) else {}
        for name in (each for each in given if each in read):
            yield {"is" if kind == "constants" else "not": "constant", "tensor": name}
            yield from _of_values(name, given[name], case.get("dtype"), kind == "constants")
    for node in nodes:
        if node.name in read and node.name in flat(case.get("outputs")):
            yield {"is": "shared", "tensor": node.name}
        for name, value in node.attrs.items():
            among = {"among": [value]} if _is_exact(value) else {}
            yield {"is": "has_attribute", "tensor": node.name, "name": name, **among}


def _of_values(name: str, given: Any, dtype: Any, is_constant: bool) -> Iterator[dict[str, Any]]:
    table = given if isinstance(given, dict) else {"values": given}
    if not is_constant:
        yield {"is": "dtype", "tensor": name, "among": [table.get("dtype", dtype)]}
    if "axes" in table:
        yield {"is": "dynamic", "tensor": name}
    values = flat(table.get("values"))
    if is_constant and len(values) == 1 and type(value := values[0]) in (int, float):
        # A real is written with few digits, so only its sign is sure.
        sign = {"low": 0} if value > 0 else {"high": 0}
        span = {"low": value, "high": value} if type(value) is int or not value else sign
        yield {"is": "between", "tensor": name, **span}


def _is_exact(value: Any) -> bool:
    """Whether it reads the same from a case and from an ONNX file."""
    return all(isinstance(x, int | str) for x in (value if isinstance(value, tuple) else [value]))
