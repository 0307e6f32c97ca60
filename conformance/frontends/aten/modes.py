"""The two places at which PyTorch shows what Python code calls: its functions, and their ATen ops."""

import sys
import traceback
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

AUTOGRAD = (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward)


class Interceptor(TorchFunctionMode):  # type: ignore[misc]
    """Inside it, each PyTorch function that Python code calls goes to `call`, but not what those call."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if function is torch.nn.functional.l1_loss:  # PyTorch leaves out its `weight` here.
            for frame, _ in traceback.walk_stack(sys._getframe()):
                if frame.f_code is function.__code__ and frame.f_locals.get("weight") is not None:
                    kwargs["weight"] = frame.f_locals["weight"]
        return self.call(function, args, kwargs)


class LightDispatchMode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or PyTorch imports its compiler, which takes seconds.
