"""Runs a model as its user does, under `torch.compile` or eagerly, and sees what it leaves behind."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config

from conformance.backends.stages import StageError
from conformance.backends.torch import devices, inductor, switches  # noqa: F401 (it sets up the compiler)
from conformance.core.values import is_same
from conformance.files.arrays import from_tensor
from conformance.frontends.aten.tensors import Tensor
from conformance.model.compiled.records import ModelRun, Subject
from conformance.model.errors import in_full, with_place
from conformance.model.graph.origins import shown
from conformance.model.pytorch.loading import FlatModel, fresh, mapped, tensors_in
from conformance.model.pytorch.watching import is_library
from reference.numerics import Array
from reports.text.layer_text import module_path

WRITTEN = ", written in place"


@dataclass
class _Counter:
    """Stands between `torch.compile` and its compiler, to see that compiled code really runs."""

    compiler: str = ""
    calls: list[int] = field(default_factory=list)  # Of each graph that ran.
    breaks: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def compiled(self, graph: Any, example: Sequence[Any]) -> Callable[..., Any]:
        count = sum(node.op.startswith("call_") for node in graph.graph.nodes)
        breaks = _break_after(graph)
        try:
            function = torch._dynamo.lookup_backend(self.compiler)(graph, example)
        except Exception as error:
            is_retried = isinstance(error, torch._dynamo.exc.RestartAnalysis)
            if torch._dynamo.config.suppress_errors and not is_retried:
                self.errors.append(in_full(error))
            raise

        def counted(*arguments: Any) -> Any:
            self.calls.append(count)
            self.breaks += breaks
            return function(*arguments)

        return counted


_COUNTER = _Counter()


def _backend(graph: Any, example: Sequence[Any]) -> Callable[..., Any]:
    """One function for all runs, so that a graph with dynamic axes serves other sizes too."""
    return _COUNTER.compiled(graph, example)


def _break_after(graph: Any) -> list[str]:
    reason = graph.compile_subgraph_reason
    frames = [each for each in reason.user_stack if not is_library(each.filename)]
    return [f"{shown(f.filename)}:{f.lineno}" for f in frames[-1:] if reason.graph_break]


@contextlib.contextmanager
def as_users_run(subject: Subject) -> Iterator[None]:
    """But for PyTorch's caches of graphs, whose keys do not show all that a model's file can change."""
    switches.allow_only(subject.setup.precision)
    with (
        torch.no_grad(),
        torch._inductor.config.patch(fx_graph_cache=False),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        yield


def on_device(subject: Subject) -> tuple[FlatModel, list[Tensor]]:
    """A copy of the model, and its inputs."""
    flat, device = fresh(subject.model), subject.setup.device
    return flat.to(device), [devices.on_device(each, device) for each in flat.inputs()]


def run(subject: Subject) -> ModelRun:
    """Raises `StageError`, whose stage says whether it was the compiler that failed.

    At another size, the model meets the code that was compiled for its example.
    """
    flat, inputs = on_device(subject)
    vars(_COUNTER).update(vars(_Counter(subject.compiler)))
    function = _compiled(subject, flat, inputs) if subject.compiler else uncompiled(flat)

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except torch._dynamo.exc.TorchDynamoException as error:
            raise StageError("compile", in_full(getattr(error, "inner_exception", error))) from None
        except Exception as error:
            raise StageError("run", with_place(error)) from None

    with as_users_run(subject):
        tensors = _with_changes(flat, call, inputs)
    calls, breaks = _COUNTER.calls, tuple(dict.fromkeys(_COUNTER.breaks))
    return ModelRun(tensors, len(calls), sum(calls), breaks, "".join(_COUNTER.errors[:1]))


def uncompiled(flat: FlatModel) -> Any:
    """The user may have given the result of their own `torch.compile`."""
    return getattr(flat.model, "_orig_mod", flat.model)


def _compiled(subject: Subject, flat: FlatModel, inputs: Sequence[Tensor]) -> Any:
    if not subject.model.resizing:
        torch.compiler.reset()
    by_name = dict(zip(flat.example, inputs, strict=True))
    for each in flat.shapes.axes:
        torch._dynamo.maybe_mark_dynamic(by_name[each.tensor], each.axis)
    try:
        return torch.compile(uncompiled(flat), backend=_backend)
    except RuntimeError as error:  # It refuses TorchScript.
        raise StageError("compile", in_full(error)) from None


def _with_changes(flat: FlatModel, function: Any, inputs: Sequence[Tensor]) -> dict[str, Array]:
    before = {name: from_tensor(each).copy() for name, each in _state(flat, inputs).items()}
    outputs = results(flat, function, inputs, ())
    after = {name: from_tensor(each) for name, each in _state(flat, inputs).items()}
    changed = {k: v for k, v in after.items() if k not in before or not is_same(v, before[k])}
    return {name: from_tensor(each).copy() for name, each in outputs.items()} | changed


def as_made(subject: Subject) -> dict[str, Array]:
    """What a run may change, before any has."""
    return {name: from_tensor(each) for name, each in _state(*on_device(subject)).items()}


def results(
    flat: FlatModel, function: Any, inputs: Sequence[Tensor], written: Collection[str]
) -> dict[str, Tensor]:
    """Calls `function` in place of the model. Its outputs are followed by what is named as `written`."""
    left = iter(inputs)
    args, kwargs = flat.arguments(mapped(flat.given, lambda _: next(left)))
    outputs = tensors_in(function(*args, **kwargs), "output")
    return outputs | {k: v for k, v in _state(flat, inputs).items() if k in written}


def _state(flat: FlatModel, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
    """All that a run may change: its inputs, and the weights, buffers and other tensors of its modules."""
    found = dict(zip(flat.example, inputs, strict=True))
    for path, module in flat.model.named_modules():
        plain = {name: each for name, each in vars(module).items() if torch.is_tensor(each)}
        own = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        for name, tensor in [*own, *plain.items()]:
            found[module_path(f"{path}.{name}".lstrip("."))] = tensor
    return {
        name + WRITTEN: t
        for name, t in found.items()
        if t.layout == torch.strided and not t.is_quantized
    }
