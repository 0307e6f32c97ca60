"""Takes fingerprints of what each module and each call takes and gives, in float64."""

import functools
from collections.abc import Mapping
from typing import Any

import torch

from conformance.files.arrays import from_tensor
from conformance.frontends.aten import readers
from conformance.model.graph.origins import shown
from conformance.model.pytorch.loading import FlatModel, tensors_in
from conformance.model.pytorch.watching import CallKey, EachCall, is_library, name_of
from conformance.model.pytorch.whole import in_float64
from conformance.model.recording.fingerprints import Fingerprint, fingerprint_of
from conformance.model.recording.records import CodePlace, TorchModel
from conformance.model.recording.steps import ModuleCall, RecordedRun, Step


@functools.cache
def recorded_run(model: TorchModel) -> RecordedRun:
    """Empty if the model does not run in float64."""
    return in_float64(model, _recorded) or RecordedRun((), (), ())


def _recorded(flat: FlatModel) -> RecordedRun:
    steps: list[Step] = []

    def noted(key: CallKey, function: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        if _is_question(function):
            return function(*args, **kwargs)
        op, _ = readers.read(function, args, kwargs) or ("", None)
        whole = _written(function, args)
        taken = _fingerprints([whole, args[len(whole) :], kwargs])
        result = function(*args, **kwargs)
        if given := _fingerprints([result, whole]):
            steps.append(Step(*key, op, taken, given, bool(whole)))
        return result

    modules, inputs = _hooked(flat), flat.inputs()
    with torch.no_grad(), EachCall(flat, noted):
        outputs = flat.result(*inputs)
    return RecordedRun(tuple(modules), tuple(steps), _fingerprints(outputs))


def _written(function: Any, args: Any) -> list[torch.Tensor]:
    """The tensor that the call changes in place, if any. For a view, that is the one that it shows."""
    name = name_of(function).partition(".")[0]
    writes = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
    targets = [each for each in args[:1] if writes and isinstance(each, torch.Tensor)]
    return [each if each._base is None else each._base for each in targets]


def _is_question(function: Any) -> bool:
    """Models ask these often, and fingerprinting their tensors would only take time."""
    return function in (torch.Tensor.size, torch.Tensor.dim, torch.Tensor.is_floating_point)


def _hooked(flat: FlatModel) -> list[ModuleCall]:
    """The list fills as the model runs."""
    found, entered = list[ModuleCall](), list[Fingerprint]()

    def enter(module: Any, args: Any, kwargs: Any) -> None:
        entered.append(_first_real([args, kwargs]))

    def leave(name: str, module: Any, output: Any) -> None:
        code = getattr(module.forward, "__code__", None)
        is_own = code is not None and not is_library(code.co_filename)
        line = (shown(code.co_filename), code.co_firstlineno) if code and is_own else ("", 0)
        found.append(ModuleCall(CodePlace(name, *line), entered.pop(), _first_real(output)))

    for name, module in flat.model.named_modules():
        if not isinstance(module, torch.jit.ScriptModule):
            module.register_forward_pre_hook(enter, with_kwargs=True)
            module.register_forward_hook(lambda m, _, output, name=name: leave(name, m, output))
    return found


def _first_real(value: Any) -> Fingerprint:
    reals = [t for t in tensors_in(value).values() if t.is_floating_point()]
    return next(iter(_fingerprints(reals[:1])), ())


def _fingerprints(value: Any) -> tuple[Fingerprint, ...]:
    tensors = tensors_in(value).values()
    dense = (t for t in tensors if t.layout == torch.strided and not t.is_quantized)
    return tuple(fingerprint_of(from_tensor(t)) for t in dense if not t.is_complex())
