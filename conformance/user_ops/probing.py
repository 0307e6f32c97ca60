"""What plain runs of a formula show: what it writes to, whether it differentiates, and what it costs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from conformance.formulas.evaluation import tensors_in
from conformance.formulas.tensors import Tensor, array_of, sharing
from conformance.user_ops.definition import OpFormula
from reference.bounds import Array

_AUTOGRAD = (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward)


def results(formula: OpFormula, arrays: Mapping[str, Array]) -> list[Tensor]:
    """It runs on the arrays' own memory, and may write to it."""
    tensors = {name: sharing(array) for name, array in arrays.items()}
    return tensors_in(formula.apply(formula.function, tensors))


def copies(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: array.copy() for name, array in arrays.items()}


def runs(formula: OpFormula, arrays: Mapping[str, Array]) -> bool:
    try:
        results(formula, arrays)
    except Exception:
        return False
    return True


def written(formula: OpFormula) -> tuple[str, ...]:
    """Told by PyTorch's count of writes, since one may leave the examples' values as they were."""
    tensors = formula.tensors_like(formula.arrays())
    formula.apply(formula.function, tensors)
    return tuple(name for name, tensor in tensors.items() if tensor._version)


def result_bytes(formula: OpFormula) -> bytes:
    return b"".join(array_of(each).tobytes() for each in results(formula, copies(formula.arrays())))


def differentiates(formula: OpFormula) -> bool:
    with _Calls() as calls:
        results(formula, copies(formula.arrays()))
    return calls.autograd


def powers(formula: OpFormula) -> dict[str, int]:
    """For each named axis, the power of its length that the formula costs."""
    arrays = formula.arrays()
    before = _step_sizes(formula, arrays)
    return {axis: _power(formula, arrays, axis, before) for axis in formula.sizes(arrays)}


def _power(formula: OpFormula, arrays: Mapping[str, Array], axis: str, before: list[int]) -> int:
    doubled = {
        name: np.tile(array, [1 + (each == axis) for each in formula.axes[name]])
        for name, array in arrays.items()
    }
    try:
        pairs = list(zip(before, _step_sizes(formula, doubled), strict=True))
    except Exception:  # It refuses that length, or loops over the axis.
        return 2
    return max([1, *(round(math.log2(new / old)) for old, new in pairs if old and new)])


def _step_sizes(formula: OpFormula, arrays: Mapping[str, Array]) -> list[int]:
    with sdpa_kernel(SDPBackend.MATH), _Steps() as steps:
        results(formula, copies(arrays))
    return steps.sizes


class _Calls(TorchFunctionMode):  # type: ignore[misc]
    autograd = False

    def __torch_function__(
        self, function: Any, types: Any, given: Any = (), named: Any = None
    ) -> Any:
        self.autograd |= function in _AUTOGRAD
        return function(*given, **(named or {}))


class _Steps(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or PyTorch imports its compiler, which takes seconds.

    def __torch_dispatch__(self, op: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        result = op(*given, **(named or {}))
        self.sizes.append(sum(tensor.numel() for tensor in tensors_in(result)))
        return result
