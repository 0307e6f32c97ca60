"""Lets the dynamo exporter trace and decompose a form once for all opsets, which is most of its work.

Those steps depend on the opset only through which ops have a translation. The hooks are private,
so each opset is exported afresh where PyTorch has moved them.
"""

import contextlib
import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from torch.onnx._internal.exporter import _core, _registration

_PREPARE = "_prepare_exported_program_for_export"


@dataclass(frozen=True)
class _Decomposed:
    program: Any
    traced: frozenset[str]  # The ops that it had before.
    translated: frozenset[Any]


_last: dict[Hashable, _Decomposed] = {}
_traced: list[frozenset[str]] = []  # The ops of the program that was decomposed last.


def exported(
    form: Hashable, opset: int, afresh: Callable[[], Any], again: Callable[[Any], Any]
) -> Any:
    """An ONNX program. `again` exports the decomposed program of the last call, if that will do."""
    if not (hasattr(_core, _PREPARE) and (translated := _translated(opset))):
        return afresh()
    _decompose_once()
    if (last := _last.get(form)) and last.traced.isdisjoint(last.translated ^ translated):
        return again(last.program)
    _last.clear()
    found = afresh()
    _last[form] = _Decomposed(found.exported_program, _traced.pop(), translated)
    return found


@functools.cache
def _decompose_once() -> None:
    real = getattr(_core, _PREPARE)

    def prepare(program: Any, **options: Any) -> Any:
        if any(program is last.program for last in _last.values()):
            return program
        _traced[:] = [_ops(program)]
        return real(program, **options)

    setattr(_core, _PREPARE, prepare)


def _ops(program: Any) -> frozenset[str]:
    graphs = (each.graph for each in program.graph_module.modules() if hasattr(each, "graph"))
    targets = (node.target for graph in graphs for node in graph.nodes)
    return frozenset(target.name() for target in targets if hasattr(target, "_schema"))


def _translated(opset: int) -> frozenset[Any]:
    with contextlib.suppress(AttributeError, TypeError):
        return frozenset(_registration.ONNXRegistry.from_torchlib(opset_version=opset).functions)
    return frozenset()
