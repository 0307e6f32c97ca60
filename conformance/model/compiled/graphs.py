"""The graphs that `torch.compile` sees in a model, and runs of their calls as functions of their own."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch._dynamo
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.utils import _pytree

from conformance.backends.torch import devices
from conformance.model.compiled import running
from conformance.model.compiled.records import NamedCall, Subject
from conformance.model.graph.origins import shown
from conformance.model.pytorch.watching import is_library, name_of
from conformance.model.recording.records import CodePlace

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_RELEASE = re.compile(r";  [\w =]+ = None$", re.MULTILINE)  # Of a tensor that is no longer needed.


@dataclass(frozen=True)
class Function:
    """Some calls, as Python's `source` and as what that defines."""

    source: str
    call: Callable[..., Any]


@dataclass(frozen=True)
class GraphRun:
    """One run of one graph, with the `values` that it starts from. `calls` goes with its `nodes`."""

    nodes: Sequence[Any]
    calls: Sequence[NamedCall]
    values: Mapping[Any, Any]

    def cut(self, run: range) -> tuple[Function, list[Any]]:
        """With its arguments, as eager works them out. It returns all that later calls take."""
        nodes = self.nodes[run.start : run.stop]
        taken, inside = _taken_by(nodes), set(nodes)
        given = [node for node in nodes if not inside.issuperset(node.users)]
        earlier = _function(self.nodes[: run.start], list(self.values), taken)
        return _function(nodes, taken, given), list(earlier.call(*copied([*self.values.values()])))


def _taken_by(nodes: Sequence[Any]) -> list[Any]:
    inside = set(nodes)
    return [
        *dict.fromkeys(
            each for node in nodes for each in node.all_input_nodes if each not in inside
        )
    ]


def _function(nodes: Sequence[Any], taken: Sequence[Any], given: Sequence[Any]) -> Function:
    graph = torch.fx.Graph()
    copies = {node: graph.placeholder(node.name) for node in taken}
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
        copies[node].type = None
    graph.output(tuple(copies[node] for node in given))
    code = graph.python_code("self")
    source = re.sub(r"def forward\(self(, )?", "def calls(", _RELEASE.sub("", code.src))
    source = source[source.index("def calls(") :].rstrip()
    exec(source, names := dict(code.globals))
    return Function(source, names["calls"])


def copied(values: Any) -> Any:
    """In their own layouts, on which a compiler's choices depend."""
    return _pytree.tree_map_only(
        torch.Tensor, lambda t: devices.on_device(t.detach(), t.device), values
    )


@functools.lru_cache(maxsize=1)
def graph_runs(subject: Subject) -> list[GraphRun]:
    """In the order in which they run. Nothing is compiled for this."""
    flat, inputs = running.on_device(subject)
    paths = {id(module): path for path, module in flat.model.named_modules()}
    found: list[GraphRun] = []

    def backend(graph: Any, example: Any) -> Callable[..., Any]:
        # After a break, a graph starts inside some module, of which its nodes say nothing.
        outer = paths.get(id(InstructionTranslator.current_tx().f_locals.get("self")), "")
        every = list(graph.graph.nodes)
        nodes = [node for node in every if node.op.startswith("call_")]
        calls = [NamedCall(name_of(node.target), _place(node, paths, outer)) for node in nodes]
        held = {
            n: torch.fx.graph_module._get_attr(graph, n.target) for n in every if n.op == "get_attr"
        }

        def recorded(*arguments: Any) -> Any:
            taken = zip(graph.graph.find_nodes(op="placeholder"), copied(arguments), strict=True)
            found.append(GraphRun(nodes, calls, dict(taken) | held))
            return graph(*arguments)

        return recorded

    torch.compiler.reset()
    with running.as_users_run(subject):
        running.results(
            flat,
            torch.compile(running.uncompiled(flat), backend=backend, dynamic=False),
            inputs,
            (),
        )
    return found


def _place(node: Any, paths: Mapping[int, str], outer: str) -> CodePlace:
    """The innermost module, and the innermost line outside PyTorch."""
    by_key = {str(number): path for number, path in paths.items()}
    keys = (key.partition("@")[0] for key in reversed(node.meta.get("nn_module_stack", {})))
    module = next((by_key[key] for key in keys if key in by_key), outer)
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    file, line = next((each for each in reversed(frames) if not is_library(each[0])), ("", 0))
    return CodePlace(module, shown(file), int(line))
