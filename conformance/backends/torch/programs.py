"""A generated program as a module: run eagerly, compiled or exported, as users do it."""

import contextlib
import functools
import sys
import types
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner, stage
from conformance.backends.torch import devices, switches
from conformance.backends.torch.eager import to_array, to_tensor
from conformance.core.op import Axis
from reference.numerics import Array
from reports.format.setup import CPU

_MODULE = "opconform_program"


@dataclass(frozen=True, eq=False)
class Script:
    """Each text defines `Program`. The first writes to the inputs and constants that are `written`, and
    the second returns written clones of them. It is built with the `example`, and run on the `inputs`.
    """

    text: str
    text_with_clones: str
    inputs: Mapping[str, Array]
    constants: Mapping[str, Array]
    written: tuple[str, ...]
    axes: Mapping[str, tuple[Axis, ...]]
    example: Mapping[str, Array]
    compiler: str = ""  # The backend that `torch.compile` is given, if any.

    @property
    def dynamic_axes(self) -> dict[str, dict[int, str]]:
        return {
            name: {at: axis for at, axis in enumerate(axes) if isinstance(axis, str)}
            for name, axes in self.axes.items()
        }


def load(blueprint: Blueprint, script: Script) -> Runner:
    """Gives the outputs, and then what it has written to. Any other write shows in the arrays."""
    setup = blueprint.setup
    module = _module(script.text, script.constants, setup.device)
    function = _compiled(module, script, setup.device) if script.compiler else module

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        if not setup.is_cpu:
            switches.allow_only(setup.precision)
        with devices.declining_what_it_lacks(setup.device):
            for name, array in script.constants.items():
                module.get_buffer(name).copy_(to_tensor(array.copy()))
            tensors = _tensors(arrays, setup.device)
            for name, axes in script.dynamic_axes.items() if script.compiler else ():
                torch._dynamo.maybe_mark_dynamic(tensors[name], [*axes])
            outputs = function(*tensors.values())
        for name in arrays.keys() - set(script.written):
            arrays[name][...] = to_array(tensors[name].cpu())
        after = tensors | dict(module.named_buffers())
        return [to_array(each.cpu()) for each in (*outputs, *(after[n] for n in script.written))]

    if script.compiler:
        with stage("compile"):
            run({name: array.copy() for name, array in script.example.items()})
    return run


def export(exporter: str, blueprint: Blueprint, script: Script) -> bytes:
    """`exporter` is the name of a program source. Unless it is `optimised`, the model is as translated."""
    from conformance.backends.torch import tracing

    with stage("export"):
        model = _EXPORTERS[exporter](blueprint, script)
        return tracing.at_opset(model, blueprint.opset)


def _by_torchscript(blueprint: Blueprint, script: Script) -> Any:
    from conformance.backends.torch import torchscript

    return torchscript.onnx_model(
        *_traceable(script, script.example),
        input_names=[*script.inputs],
        opset_version=blueprint.opset,
        dynamic_axes=script.dynamic_axes,
        do_constant_folding=blueprint.optimised,
    )


def _by_dynamo(blueprint: Blueprint, script: Script) -> Any:
    """Tracing may assume something of the sizes. A model need not be right where that is untrue."""
    from conformance.backends.torch import dynamo, table_reuse

    if blueprint.shortcuts:
        table_reuse.reuse_translations()
        table_reuse.reuse_composite_ops()
    axes = script.dynamic_axes
    shapes = [dict.fromkeys(axes.get(name, ()), torch.export.Dim.AUTO) for name in script.inputs]
    exported = functools.partial(
        dynamo.onnx_program,
        input_names=[*script.inputs],
        opset_version=blueprint.opset,
        dynamic_shapes=tuple(shapes) if axes else None,
        optimize=blueprint.optimised,
    )
    found = exported(*_traceable(script, script.example))
    if script.example is not script.inputs and not _takes(found.exported_program, script.inputs):
        found = exported(*_traceable(script, script.inputs))
    return found.model_proto


_EXPORTERS = {"dynamo": _by_dynamo, "torchscript": _by_torchscript}


def _takes(program: Any, inputs: Mapping[str, Array]) -> bool:
    with contextlib.suppress(AssertionError, RuntimeError):
        program.module()(*_tensors(inputs).values())
        return True
    return False


def _traceable(script: Script, inputs: Mapping[str, Array]) -> tuple[Any, tuple[Any, ...]]:
    return _module(script.text_with_clones, script.constants), tuple(_tensors(inputs).values())


def _compiled(module: Any, script: Script, device: str) -> Any:
    from conformance.backends.torch import inductor

    inductor.check_compiler(device)
    torch.compiler.reset()
    return torch.compile(module, backend=script.compiler, fullgraph=True)


def _module(text: str, constants: Mapping[str, Array], device: str = CPU) -> Any:
    """The tracer imports the module that a function comes from."""
    home = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    exec(f"import torch\n{text}", vars(home))
    return home.Program(**_tensors(constants, device)).eval()


def _tensors(arrays: Mapping[str, Array], device: str = CPU) -> dict[str, Any]:
    return {name: to_tensor(array.copy()).to(device) for name, array in arrays.items()}
