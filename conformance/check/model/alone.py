"""Exports single calls of any function, on the values that reach them, and evaluates each exactly."""

import contextlib
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from conformance.check.marks import Mark
from conformance.check.model.loading import fresh, mapped, tensors_in
from conformance.check.model.rerunning import Jitter, Watcher
from conformance.check.model.watching import EachCall, Key, name_of, result_of
from conformance.check.records import Model
from conformance.check.steps import Alone, Step, mark_of_any
from conformance.core.dtypes import is_float, widened
from conformance.files.arrays import from_tensor
from conformance.graphs import plain
from conformance.graphs.reading import graph_of
from conformance.layers.grouping import Fed
from reference.bounds import Array

_MARGIN = 32  # Times eager's own error, as for the whole model.


class _Call(torch.nn.Module):  # type: ignore[misc]
    """One call as a model of its tensors. It works on copies, since it may write to them."""

    def __init__(self, function: Any, args: Any, kwargs: Mapping[str, Any]) -> None:
        super().__init__()
        self.function = function
        self.given = mapped((args, dict(kwargs)), lambda tensor: tensor.detach().clone())

    def example(self) -> tuple[torch.Tensor, ...]:
        return tuple(tensors_in(self.given).values())

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        left = iter(tensors)
        args, kwargs = mapped(self.given, lambda _: next(left).clone())
        result = self.function(*args, **kwargs)
        return tuple(tensors_in(result_of(self.function, args, result)).values())


def exported(
    model: Model, steps: Sequence[Step], exporter: str, opset: int | None
) -> dict[Step, Alone]:
    """A call is missing if it cannot be exported by itself, or no op knows one of its nodes."""
    wanted, calls = {(s.place, s.name, s.earlier): s for s in steps}, dict[Step, _Call]()

    def kept(key: Key, function: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        if key in wanted:
            calls[wanted[key]] = _Call(function, args, kwargs).eval()
        return function(*args, **kwargs)

    flat, found = fresh(model), {}
    inputs = flat.inputs()
    with torch.no_grad():
        with EachCall(flat, kept):
            flat.result(*inputs)
        for step, call in calls.items():
            with contextlib.suppress(Exception):  # An exporter may raise anything.
                found[step] = _judged(call, exporter, opset)
    return found


def _judged(call: _Call, exporter: str, opset: int | None) -> Alone:
    with Watcher() as seen:
        runs = [call(*call.example())]
    if seen.drew or "empty" in name_of(call.function):
        return Alone("unknown")
    for sign in (1, -1) if seen.chose else ():  # So a tie goes both ways.
        with Jitter(0, sign):
            runs.append(call(*call.example()))
    exact = call(*(t.double() if t.is_floating_point() else t for t in call.example()))
    reals = [t.dtype for t in (*call.example(), *runs[0]) if t.is_floating_point()]
    u = max(torch.finfo(dtype).eps for dtype in (*reals, torch.float32)) / 2
    results, nodes = _evaluated(call, exporter, opset)
    verdicts = [
        _compared(got, from_tensor(true), [*map(from_tensor, own)], u)
        for got, true, *own in zip(results, exact, *runs, strict=True)
    ]
    worst = max(verdicts, key=lambda each: ("same", "unknown", "differs").index(each.verdict))
    return Alone(worst.verdict, worst.detail, tuple(map(mark_of_any, results)), tuple(nodes))


def _evaluated(
    call: _Call, exporter: str, opset: int | None
) -> tuple[list[Array], list[tuple[str, Mark]]]:
    """Its export's outputs in float64, and the nodes that give those or other reals from its inputs."""
    inputs = {f"input_{at}": from_tensor(t) for at, t in enumerate(call.example())}
    proto = importlib.import_module(exporter).onnx_model(
        call, call.example(), input_names=list(inputs), opset_version=opset
    )
    graph = graph_of(proto.SerializeToString())
    fed = Fed(graph, {name: inputs[name] for name in graph.inputs})
    found, nodes = {name: graph.weight(name) for name in graph.weights} | inputs, []
    for at, outputs in plain.walk(graph, fed.inputs):
        found |= outputs
        nodes += [
            (graph.nodes[at].op_type, mark_of_any(array))
            for name, array in outputs.items()
            if fed.varies[at] and (is_float(array.dtype) or name in graph.outputs)
        ]
    return [found[name] for name in graph.outputs], nodes


def _compared(got: Array, true: Array, own: Sequence[Array], u: float) -> Alone:
    """`own` are eager's results at the model's dtype. Their errors are what rounding and ties explain."""
    if any(each.shape != true.shape for each in own):
        return Alone("unknown")
    if got.shape != true.shape:
        return Alone("differs", f"it has the shape {list(got.shape)} for {list(true.shape)}")
    errors, honest = _errors(got, true), max(_errors(each, true).max(initial=0) for each in own)
    if true.dtype.kind not in "iub":
        wide = widened(true)
        honest = max(honest, u * np.abs(wide[np.isfinite(wide)]).max(initial=0))
    if errors.max(initial=0) <= _MARGIN * honest:
        return Alone("same" if errors.max(initial=0) <= honest < np.inf else "unknown")
    if honest and true.dtype.kind in "iub":
        return Alone("unknown")
    at = np.unravel_index(errors.argmax(), errors.shape)
    return Alone(
        "differs",
        f"at {[*map(int, at)]} it gives {float(got[at]):.9g}, and PyTorch {float(true[at]):.9g}",
    )


@np.errstate(all="ignore")
def _errors(got: Array, true: Array) -> Array:
    got, true = (np.asarray(each, np.float64) for each in (got, true))
    is_same = (got == true) | (np.isnan(got) & np.isnan(true))
    return np.where(is_same, 0, np.nan_to_num(np.abs(got - true), nan=np.inf, posinf=np.inf))
