"""The lines of Python that show a kernel's failure again."""

import tempfile

import numpy as np
import torch

from conformance.core.case import Case
from conformance.files.arrays import shortest
from conformance.frontends.aten.tensors import Tensor, array_of
from conformance.kernels.trials import Trials

_MOST_LISTED = 64


def replay_lines(trials: Trials, case: Case, by_result: bool) -> list[str]:
    arguments = trials.formula.apply(lambda *given: given, trials.tensors(case))
    plain = (
        all(_is_plain(each) for each in arguments)
        and not case.layouts
        and case.size <= _MOST_LISTED
    )
    try:
        inputs = f"[{', '.join(map(_literal, arguments))}]" if plain else _saved(arguments)
    except (OSError, RuntimeError) as error:
        return [f"The input could not be saved ({error}). The same call finds it again."]
    declared = f', precision="{trials.precision.declared}"' if trials.precision.declared else ""
    call = f"opconform.assert_conforms(formula, kernel(*inputs), *inputs{declared})"
    if not by_result:
        call = f"opconform.check_kernel(kernel, formula, *inputs{declared})"
    return ["To replay it:", f"  inputs = {inputs}", f"  {call}"]


def _is_plain(value: object) -> bool:
    if isinstance(value, torch.Tensor):
        return bool(value.is_contiguous() and value.numel())
    return (
        value is None
        or isinstance(value, int | str)
        or (isinstance(value, float) and np.isfinite(value))
    )


def _literal(value: Tensor) -> str:
    if not isinstance(value, torch.Tensor):
        return repr(value)
    values = repr(shortest(array_of(value)))
    for word in ("nan", "inf", "-inf"):
        values = values.replace(repr(word), f'float("{word}")')
    device = "" if value.is_cpu else f', device="{value.device}"'
    leaf = ", requires_grad=True" * value.requires_grad
    return f"torch.tensor({values}, dtype={value.dtype}{device}{leaf})"


def _saved(arguments: tuple[object, ...]) -> str:
    with tempfile.NamedTemporaryFile(prefix="opconform-", suffix=".pt", delete=False) as file:
        torch.save(arguments, file)
    return f"torch.load({file.name!r})"
