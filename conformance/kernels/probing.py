"""What plain runs of a formula show: what it returns and writes to, and whether it differentiates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch.overrides import TorchFunctionMode

from conformance.backends.user.calling import located
from conformance.frontends.aten.modes import AUTOGRAD
from conformance.frontends.aten.tensors import Tensor
from conformance.kernels.formula import Formula, was_written
from reference.numerics import Array


@dataclass(frozen=True)
class FormulaRun:
    """`written` holds what became of the arguments that the formula wrote to."""

    result: Any
    written: Mapping[str, Tensor]


def on_examples(formula: Formula) -> FormulaRun:
    if not (arrays := formula.arrays()):
        raise ValueError("give an example of each argument; at least one must be a tensor")
    tensors = formula.tensors_like(arrays)
    try:
        result = formula.apply(formula.function, tensors)
    except Exception as error:
        raise ValueError(f"the formula fails on the examples: {located(error)}") from error
    return FormulaRun(result, {k: v for k, v in tensors.items() if was_written(v, arrays[k])})


def runs(formula: Formula, arrays: Mapping[str, Array]) -> bool:
    """PyTorch's own kernels refuse some dtypes, sizes and layouts that our rules take."""
    try:
        formula.apply(formula.function, formula.tensors_like(arrays))
    except Exception:
        return False
    return True


class AutogradWatch(TorchFunctionMode):  # type: ignore[misc]
    saw_a_call = False

    def __torch_function__(
        self, function: Any, types: Any, given: Any = (), named: Any = None
    ) -> Any:
        self.saw_a_call |= function in AUTOGRAD
        return function(*given, **(named or {}))
