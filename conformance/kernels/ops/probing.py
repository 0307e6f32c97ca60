"""What plain runs of a formula show: what it writes to, and whether it differentiates."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from conformance.backends.user.results import places_in
from conformance.core.op import Place
from conformance.frontends.aten.evaluation import tensors_in
from conformance.frontends.aten.tensors import Tensor, array_of, sharing
from conformance.kernels.formula import was_written
from conformance.kernels.ops.definition import OpFormula
from reference.numerics import Array

_AUTOGRAD = (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward)


def results(formula: OpFormula, arrays: Mapping[str, Array]) -> list[Tensor]:
    """It runs on the arrays' own memory, and may write to it."""
    tensors = {name: sharing(array) for name, array in arrays.items()}
    returned = tensors_in(formula.apply(formula.function, tensors))
    return [*returned, *(tensors[name] for name in formula.written)]


def copies(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: array.copy() for name, array in arrays.items()}


def runs(formula: OpFormula, arrays: Mapping[str, Array]) -> bool:
    try:
        results(formula, arrays)
    except Exception:
        return False
    return True


def effects(formula: OpFormula) -> tuple[tuple[Place, ...], tuple[str, ...]]:
    """How its result on the examples is built, and which of them it writes to."""
    arrays = formula.arrays()
    tensors = formula.tensors_like(arrays)
    returned = places_in(formula.apply(formula.function, tensors))
    return returned, tuple(name for name in tensors if was_written(tensors[name], arrays[name]))


def result_bytes(formula: OpFormula) -> bytes:
    return b"".join(array_of(each).tobytes() for each in results(formula, copies(formula.arrays())))


def differentiates(formula: OpFormula) -> bool:
    with _Calls() as calls:
        results(formula, copies(formula.arrays()))
    return calls.autograd


class _Calls(TorchFunctionMode):  # type: ignore[misc]
    autograd = False

    def __torch_function__(
        self, function: Any, types: Any, given: Any = (), named: Any = None
    ) -> Any:
        self.autograd |= function in _AUTOGRAD
        return function(*given, **(named or {}))
