"""liger-kernel's Triton kernels, forward and backward, under Triton's interpreter.

python -m benchmarks.formulas.liger [--kernel NAME] [--dtype float32]

The interpreter cuts a cast to bfloat16 where a GPU rounds, so that dtype would tell of the interpreter.
"""

import argparse
import importlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import opconform

os.environ["TRITON_INTERPRET"] = "1"
_ROWS, _WIDTH = 3, 96
_SIZES = {"rows": range(1, 6), "width": range(1, 4097)}
_EPSILON = 1e-6
_CASES = 100  # The interpreter is slow.


@dataclass(frozen=True)
class Kernel:
    """`function` is an autograd.Function of that module. It gets the `settings` after the tensors."""

    module: str
    function: str
    formula: Callable[..., Any]
    axes: tuple[str, ...]
    settings: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, *tensors: Any) -> Any:
        module = importlib.import_module(f"liger_kernel.ops.{self.module}")
        found = getattr(module, self.function).apply(*tensors, *self.settings)
        return found[0] if self.module == "cross_entropy" else found

    def examples(self, dtype: Any) -> Iterator[Any]:
        for axes in self.axes:
            shape = [{"rows": _ROWS, "width": _WIDTH}[axis] for axis in axes.split()]
            is_classes = axes == "rows"
            yield (
                torch.randint(_WIDTH, shape)
                if is_classes
                else torch.randn(shape).to(dtype).requires_grad_()
            )


def _rms_norm(x: Any, weight: Any) -> Any:
    return F.rms_norm(x.float(), x.shape[-1:], eps=_EPSILON).to(x.dtype) * weight


def _layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    return F.layer_norm(x, x.shape[-1:], weight, bias, _EPSILON)


_MATRIX = "rows width"
_IN_PLACE = {
    "scratch": (0, 1)
}  # They leave the gradients in their inputs, as the cross entropy does.
KERNELS = {
    "softmax": Kernel("softmax", "LigerSoftmaxFunction", lambda x: x.softmax(-1), (_MATRIX,)),
    "rms_norm": Kernel(
        "rms_norm",
        "LigerRMSNormFunction",
        _rms_norm,
        (_MATRIX, "width"),
        (_EPSILON, 0.0, "llama", False),
    ),
    "layer_norm": Kernel(
        "layer_norm",
        "LigerLayerNormFunction",
        _layer_norm,
        (_MATRIX, "width", "width"),
        (_EPSILON,),
    ),
    "swiglu": Kernel(
        "swiglu",
        "LigerSiLUMulFunction",
        lambda a, b: F.silu(a) * b,
        (_MATRIX, _MATRIX),
        options=_IN_PLACE,
    ),
    "geglu": Kernel(
        "geglu",
        "LigerGELUMulFunction",
        lambda a, b: F.gelu(a, approximate="tanh") * b,
        (_MATRIX, _MATRIX),
        options=_IN_PLACE,
    ),
    "relu_squared": Kernel(
        "relu_squared", "LigerReLUSquaredFunction", lambda x: x.relu().square(), (_MATRIX,)
    ),
    "cross_entropy": Kernel(
        "cross_entropy",
        "LigerCrossEntropyFunction",
        F.cross_entropy,
        (_MATRIX, "rows"),
        (None,),
        {"scratch": 0},
    ),
}


def _complete_the_interpreter() -> None:
    """It has no libdevice, and leaves an argument that is a float as Python's, where a GPU gets float32."""
    import triton.language as tl
    from triton.language.extra import libdevice
    from triton.runtime import interpreter

    def tanh(x: Any) -> Any:
        return tl.tensor(interpreter.TensorHandle(np.tanh(x.handle.data), x.handle.dtype), x.type)

    def converted(argument: Any, as_before: Any = interpreter._implicit_cvt) -> Any:
        if not isinstance(argument, float):
            return as_before(argument)
        handle = interpreter.TensorHandle(np.array([argument], np.float32), tl.float32)
        return tl.tensor(handle, tl.float32)

    libdevice.rsqrt, libdevice.tanh = lambda x: tl.rsqrt(x), tanh
    interpreter._implicit_cvt = converted


def verdict(kernel: Kernel, dtype: Any, backward: bool, finite: bool = False) -> str:
    torch.manual_seed(0)
    examples = [*kernel.examples(dtype)]
    try:
        record = opconform.check_kernel(
            kernel,
            kernel.formula,
            *examples,
            axes=kernel.axes,
            sizes=_SIZES,
            backward=backward,
            cases=_CASES,
            finite=finite,
            **kernel.options,
        )
    except (AssertionError, opconform.NotJudged) as error:
        word = "WRONG" if isinstance(error, AssertionError) else "NOT JUDGED"
        told = f"{word}\n    " + str(error).partition("To replay")[0].replace("\n", "\n    ")
        if "finite=True" in told and not finite:
            told += f"With finite=True: {verdict(kernel, dtype, backward, finite=True)}"
        return told
    return f"conforms on {record.judged} inputs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", action="append", choices=KERNELS)
    parser.add_argument("--dtype", default="float32", choices=("float32", "float16"))
    options = parser.parse_args()
    _complete_the_interpreter()
    for name in options.kernel or KERNELS:
        for backward in (False, True):
            started = time.process_time()
            found = verdict(KERNELS[name], getattr(torch, options.dtype), backward)
            which = "backward" if backward else "forward"
            print(f"{name}, {which}, {time.process_time() - started:.0f} s: {found}", flush=True)


if __name__ == "__main__":
    main()
