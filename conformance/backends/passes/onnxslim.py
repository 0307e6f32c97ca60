"""onnxslim, with its default settings.

Its own options switch off a pattern or a step. To see which change the graph, and to tell apart
the types of node that `dead_node_elimination` removes, they are wrapped for the length of one call.
"""

import contextlib
import functools
import inspect
import re
from collections.abc import Collection, Iterator
from types import SimpleNamespace
from typing import Any

import onnx
import onnxruntime
import onnxslim
from onnxslim.core import optimization
from onnxslim.core.pattern.registry import get_fusion_patterns

from conformance.backends.onnx.switches import Switches, replaced
from conformance.backends.program import Blueprint

_SESSION = onnxruntime.InferenceSession
_DEAD, _INFERENCE = "dead_node_elimination", "shape_infer"
_STEPS = {  # Each with the function that takes it.
    "subexpression_elimination": (optimization, "subexpression_elimination"),
    "weight_tying": (optimization, "tie_weights"),
    "constant_folding": (optimization.Graph, "fold_constants"),
}


def transform(blueprint: Blueprint, model: bytes) -> bytes:
    if not blueprint.switched_off:
        return _slimmed(model)
    with _wrapped(Switches(blueprint.switched_off)):
        return _slimmed(model, blueprint.switched_off)


def fired(blueprint: Blueprint, model: bytes) -> list[str]:
    with _wrapped(switches := Switches(fired={_INFERENCE})), contextlib.suppress(Exception):
        _slimmed(model)
    return switches.in_order(rewrites())


@functools.cache
def rewrites() -> list[str]:
    words = re.findall(r'"(\w+)"', inspect.getsource(optimization.dead_node_elimination))
    kinds = sorted(filter(onnx.defs.has, set(words)), key=lambda kind: (kind == "Identity", kind))
    return [*get_fusion_patterns(), *(f"{_DEAD}.{kind}" for kind in kinds), *_STEPS, _INFERENCE]


def _slimmed(model: bytes, off: Collection[str] = ()) -> bytes:
    with replaced(onnxruntime, "InferenceSession", _on_one_thread):
        found = onnxslim.slim(
            onnx.load_from_string(model),
            skip_fusion_patterns=[*off],
            skip_optimizations=[*off],
            no_shape_infer=_INFERENCE in off,
        )
    return found.SerializeToString()


def _on_one_thread(model: bytes, **keywords: Any) -> Any:
    """To fold a constant, onnxslim would start a thread for each core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return _SESSION(model, options, **keywords)


def _wrapped(switches: Switches) -> contextlib.ExitStack:
    steps = [(*place, functools.partial(_step, name)) for name, place in _STEPS.items()]
    others = [(optimization, "find_matches", _patterns), (optimization, _DEAD, _dead_nodes)]
    return switches.wrapping([*steps, *others])


@contextlib.contextmanager
def _watching(name: str, graph: Any, switches: Switches) -> Iterator[None]:
    before = _outline(graph)
    with switches.noting_errors(name):
        yield
    switches.note(name, _outline(graph) != before)


def _outline(graph: Any) -> list[Any]:
    """A tensor that is folded changes its class."""
    return [
        ([(type(each), each.name) for each in (*node.inputs, *node.outputs)], [*node.attrs])
        for node in graph.nodes
    ]


def _step(name: str, original: Any, switches: Switches) -> Any:
    def step(graph: Any, **keywords: Any) -> Any:
        with _watching(name, graph, switches):
            return original(graph, **keywords)

    return step


def _patterns(original: Any, switches: Switches) -> Any:
    def find_matches(graph: Any, patterns: dict[str, list[Any]]) -> Any:
        wrappers = [
            (matcher, "rewrite", functools.partial(_pattern, name, graph))
            for name, matchers in patterns.items()
            for matcher in matchers
        ]
        with switches.wrapping(wrappers):
            return original(graph, patterns)

    return find_matches


def _pattern(name: str, graph: Any, original: Any, switches: Switches) -> Any:
    def rewrite(**keywords: Any) -> Any:
        with _watching(name, graph, switches):
            return original(**keywords)

    return rewrite


def _dead_nodes(original: Any, switches: Switches) -> Any:
    def eliminate(graph: Any) -> None:
        """It is shown the subgraphs, and then one node at a time."""
        original(SimpleNamespace(nodes=[], outputs=graph.outputs, subgraphs=graph.subgraphs))
        for node in graph.nodes:
            if (name := f"{_DEAD}.{node.op}") not in switches.off:
                with _watching(name, graph, switches):
                    original(SimpleNamespace(nodes=[node], outputs=graph.outputs, subgraphs=list))

    return eliminate
