"""A program as the Python that a user would write. This very text is what backends run."""

import keyword
from collections.abc import Collection, Iterator

from conformance.core.graph_case import GraphCase, writes_in_place
from conformance.graphs.cutting import renamed
from conformance.graphs.pytorch import calls
from reports.format.graphs import GraphNode

_TAKEN = ("torch", "self", "float", "super")
_MAY_ALIAS = calls.VIEWS | calls.OVERLAPPING_VIEWS | calls.VIEWS_OR_COPIES | calls.CASTS


def source(case: GraphCase, clones: bool = False) -> str:
    """Defines `Program`, which is built from the constants and called with the inputs.

    An ONNX model cannot write to its inputs. With `clones`, the program writes to clones of those that
    are `written`, and returns them after its outputs. Raises `ValueError`.
    """
    lines = ["class Program(torch.nn.Module):"]
    if case.constants:
        lines += [f"    def __init__(self, {', '.join(case.constants)}):"]
        lines += ["        super().__init__()"]
        lines += [f'        self.register_buffer("{name}", {name})' for name in case.constants]
        lines += [""]
    lines += [f"    def forward({', '.join(['self', *case.inputs])}):"]
    lines += [f"        {line}" for line in _body(case, written(case) if clones else ())]
    return "\n".join(lines) + "\n"


def written(case: GraphCase) -> tuple[str, ...]:
    """The inputs and constants that it may write to. What they hold afterwards is part of its result."""
    bases = {name: name for name in case.given}
    for node in case.nodes:
        if (node.kind in _MAY_ALIAS or writes_in_place(node)) and node.inputs[0] in bases:
            bases |= dict.fromkeys(node.outputs, bases[node.inputs[0]])
    targets = {bases.get(node.inputs[0]) for node in case.nodes if writes_in_place(node)}
    return tuple(name for name in case.given if name in targets)


def statement(node: GraphNode) -> str:
    """One that writes in place assigns nothing: its output is its first input."""
    call = calls.spelled(node)
    for name in filter(None, (*node.inputs, *node.outputs)):
        _check_name(name)
    if writes_in_place(node):
        return call
    names = [name or "_" for name in node.outputs]
    is_lone_part = len(names) == 1 and node.kind in calls.GIVE_SEQUENCES
    return f"({names[0]},) = {call}" if is_lone_part else f"{', '.join(names)} = {call}"


def _body(case: GraphCase, cloned: Collection[str]) -> Iterator[str]:
    for name in (*case.given, *case.outputs):
        _check_name(name)
    yield from (f"{name} = self.{name}" for name in case.constants)
    yield from (f"{name} = {name}.clone()" for name in cloned)
    targets: dict[str, str] = {}
    for node in case.nodes:
        yield statement(node := renamed(node, targets))
        targets |= {node.name: node.inputs[0]} if writes_in_place(node) else {}
    results = [targets.get(name, name) for name in (*case.outputs, *cloned)]
    yield f"return ({results[0]},)" if len(results) == 1 else f"return {', '.join(results)}"


def _check_name(name: str) -> None:
    is_plain = name.isidentifier() and name.isascii() and not name.startswith("_")
    if not is_plain or keyword.iskeyword(name) or name in _TAKEN:
        raise ValueError(f"a program's tensor cannot be named {name!r}")
