"""Marks what each module and each call takes and gives, in float64."""

import functools
from collections.abc import Mapping
from typing import Any

import torch

from conformance.files.arrays import from_tensor
from conformance.model.exports.marks import Mark
from conformance.model.exports.records import Model, Passage, Place
from conformance.model.exports.steps import Course, Step, mark_of_any
from conformance.model.layers.origins import is_library, shown
from conformance.model.pytorch import readers
from conformance.model.pytorch.loading import Flat, tensors_in
from conformance.model.pytorch.watching import EachCall, Key, name_of
from conformance.model.pytorch.whole import in_float64


@functools.cache
def passages(model: Model) -> Course:
    """Empty if the model does not run in float64."""
    return in_float64(model, _course) or Course((), (), ())


def _course(flat: Flat) -> Course:
    steps: list[Step] = []

    def noted(key: Key, function: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        if _is_question(function):
            return function(*args, **kwargs)
        op, _ = readers.read(function, args, kwargs) or ("", None)
        whole = _written(function, args)
        taken = _marks([whole, args[len(whole) :], kwargs])
        result = function(*args, **kwargs)
        if given := _marks([result, whole]):
            steps.append(Step(*key, op, taken, given, bool(whole)))
        return result

    modules, inputs = _hooked(flat), flat.inputs()
    with torch.no_grad(), EachCall(flat, noted):
        outputs = flat.result(*inputs)
    return Course(tuple(modules), tuple(steps), _marks(outputs))


def _written(function: Any, args: Any) -> list[torch.Tensor]:
    """The tensor that the call changes in place, if any. For a view, that is the one that it shows."""
    name = name_of(function).partition(".")[0]
    writes = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
    targets = [each for each in args[:1] if writes and isinstance(each, torch.Tensor)]
    return [each if each._base is None else each._base for each in targets]


def _is_question(function: Any) -> bool:
    """Models ask these often, and marking their tensors would only take time."""
    return function in (torch.Tensor.size, torch.Tensor.dim, torch.Tensor.is_floating_point)


def _hooked(flat: Flat) -> list[Passage]:
    """The list fills as the model runs."""
    found, entered = list[Passage](), list[Mark]()

    def enter(module: Any, args: Any, kwargs: Any) -> None:
        entered.append(_first_real([args, kwargs]))

    def leave(name: str, module: Any, output: Any) -> None:
        code = getattr(module.forward, "__code__", None)
        is_own = code is not None and not is_library(code.co_filename)
        line = (shown(code.co_filename), code.co_firstlineno) if code and is_own else ("", 0)
        found.append(Passage(Place(name, *line), entered.pop(), _first_real(output)))

    for name, module in flat.model.named_modules():
        if not isinstance(module, torch.jit.ScriptModule):
            module.register_forward_pre_hook(enter, with_kwargs=True)
            module.register_forward_hook(lambda m, _, output, name=name: leave(name, m, output))
    return found


def _first_real(value: Any) -> Mark:
    reals = [t for t in tensors_in(value).values() if t.is_floating_point()]
    return next(iter(_marks(reals[:1])), ())


def _marks(value: Any) -> tuple[Mark, ...]:
    tensors = tensors_in(value).values()
    dense = (t for t in tensors if t.layout == torch.strided and not t.is_quantized)
    return tuple(mark_of_any(from_tensor(t)) for t in dense if not t.is_complex())
