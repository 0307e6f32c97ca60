"""Sees each PyTorch function that a model's Python code calls, and where it calls it."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

import torch

from conformance.frontends.aten.modes import Interceptor
from conformance.model.graph.origins import shown
from conformance.model.pytorch.loading import FlatModel, tensors_in
from conformance.model.recording.records import CodePlace

_TORCH = os.path.dirname(torch.__file__) + os.sep
VISION_OPS = os.sep + os.path.join("torchvision", "ops", "")
NO_ARITHMETIC = {"__get__", "__len__", "detach", "contiguous", "clone"}
ORDERINGS = {
    *("argmax", "argmin", "max", "min", "cummax", "cummin", "topk", "sort", "argsort"),
    *("kthvalue", "median", "nanmedian", "nms"),
    *(f"{kind}max_pool{rank}d_with_indices" for kind in ("", "adaptive_") for rank in "123"),
}
_STEPS = {
    *("gt", "ge", "lt", "le", "greater", "greater_equal", "less", "less_equal", "sign"),
    *("round", "floor", "ceil", "trunc", "floordiv", "floor_divide", "remainder", "mod", "fmod"),
    *("bucketize", "searchsorted", "long", "int"),
}

CallKey = tuple[
    CodePlace, str, int
]  # With the function's name, and its earlier calls at that place.
Handler = Callable[[CallKey, Any, Any, Mapping[str, Any]], Any]


class ModuleTracker:
    """Follows a model's run from module to module."""

    def __init__(self, flat: FlatModel) -> None:
        self._modules = [""]
        for name, module in flat.model.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):
                module.register_forward_pre_hook(lambda *_, name=name: self._modules.append(name))
                module.register_forward_hook(self._leave, always_call=True)

    @property
    def is_inside(self) -> bool:
        return len(self._modules) > 1

    def place(self, frame: FrameType) -> CodePlace:
        """The innermost line outside PyTorch and torchvision's ops."""
        while frame.f_back and is_library(frame.f_code.co_filename):
            frame = frame.f_back
        file = frame.f_code.co_filename
        if os.path.dirname(file) == os.path.dirname(__file__):  # The model is PyTorch's own code.
            return CodePlace(self._modules[-1], "", 0)
        return CodePlace(self._modules[-1], shown(file), frame.f_lineno)

    def _leave(self, *hook_arguments: Any) -> None:
        self._modules.pop()


class EachCall(Interceptor):
    """The `handler` makes each of the model's calls, from its key, function and arguments."""

    def __init__(self, flat: FlatModel, handler: Handler) -> None:
        super().__init__()
        self._tracker, self._handler = ModuleTracker(flat), handler
        self._counts: Counter[tuple[CodePlace, str]] = Counter()

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = name_of(function)
        if name in NO_ARITHMETIC or not self._tracker.is_inside:
            return function(*args, **kwargs)
        place = self._tracker.place(sys._getframe(2))
        self._counts[place, name] += 1
        return self._handler((place, name, self._counts[place, name] - 1), function, args, kwargs)


def choice_of(function: Any, args: Any, kwargs: Mapping[str, Any]) -> str:
    """The function's name, if the call makes a discrete choice from real numbers."""
    name = getattr(function, "__name__", "").partition(".")[0].removeprefix("__").removesuffix("__")
    given = [*args, *kwargs.values()]
    if name == "to" and any(each is torch.int32 or each is torch.int64 for each in given):
        name = "long"
    has_reals = any(tensor.is_floating_point() for tensor in tensors_in(given).values())
    return name if has_reals and name in ORDERINGS | _STEPS and kwargs.get("out") is None else ""


class ChanceWatcher(Interceptor):
    """Notes whether the code inside it `drew` random numbers, and whether it `chose` by real ones."""

    drew = chose = False

    def __enter__(self) -> Any:
        self._state = torch.get_rng_state()
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self.drew |= not self._state.equal(torch.get_rng_state())

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        self.drew |= kwargs.get("generator") is not None
        self.chose |= bool(choice_of(function, args, kwargs))
        return function(*args, **kwargs)


def name_of(function: Any) -> str:
    return getattr(function, "__name__", str(function))


def result_of(function: Any, args: Any, result: Any) -> Any:
    """An assignment to elements gives the tensor that it wrote to."""
    return args[0] if name_of(function) == "__setitem__" else result


def is_library(file: str) -> bool:
    return file.startswith(_TORCH) or VISION_OPS in file
