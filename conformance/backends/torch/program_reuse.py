"""Lets the dynamo exporter trace and decompose a form once for all opsets, which is most of its work.

Those steps depend on the opset only through which ops have a translation. The hooks are private,
so each opset is exported afresh where PyTorch has moved them.
"""

import contextlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any
from unittest import mock

from torch.onnx._internal.exporter import _core, _registration

_PREPARE = "_prepare_exported_program_for_export"


@dataclass(frozen=True)
class _Decomposed:
    program: Any
    traced: frozenset[str]  # The ops that it had before.
    translated: frozenset[Any]


_last: dict[Hashable, _Decomposed] = {}


def exported(
    form: Hashable, opset: int, afresh: Callable[[], Any], again: Callable[[Any], Any]
) -> Any:
    """An ONNX program. `again` exports the decomposed program of the last call, if that will do."""
    if not (hasattr(_core, _PREPARE) and (translated := _translated(opset))):
        return afresh()
    if (last := _last.get(form)) and last.traced.isdisjoint(last.translated ^ translated):
        with mock.patch.object(_core, _PREPARE, lambda program, **options: program):
            return again(last.program)
    _last.clear()
    with mock.patch.object(_core, _PREPARE, wraps=getattr(_core, _PREPARE)) as prepare:
        found = afresh()
    _last[form] = _Decomposed(found.exported_program, _ops(prepare.call_args[0][0]), translated)
    return found


def _ops(program: Any) -> frozenset[str]:
    graphs = (each.graph for each in program.graph_module.modules() if hasattr(each, "graph"))
    targets = (node.target for graph in graphs for node in graph.nodes)
    return frozenset(target.name() for target in targets if hasattr(target, "_schema"))


def _translated(opset: int) -> frozenset[Any]:
    with contextlib.suppress(AttributeError, TypeError):
        return frozenset(_registration.ONNXRegistry.from_torchlib(opset_version=opset).functions)
    return frozenset()
