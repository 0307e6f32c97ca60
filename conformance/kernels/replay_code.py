"""The lines of Python that show a kernel's failure again."""

import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from conformance.core.case import Case
from conformance.files.arrays import shortest
from conformance.frontends.aten.tensors import Tensor, array_of
from conformance.kernels.gradients import GradientFormula
from conformance.kernels.kernel_formula import KernelFormula
from conformance.kernels.options import COTANGENT, Options
from conformance.kernels.trials import Trials

_MOST_LISTED = 64


def replay_lines(trials: Trials, case: Case, by_result: bool) -> list[str]:
    """If the kernel's result shows the fault `by_result`, that alone is judged."""
    variables = _variables(trials, trials.tensors(case))
    is_listed = not case.layouts and case.size <= _MOST_LISTED
    try:
        lines = [f"{name} = {_source(value, is_listed)}" for name, value in variables.items()]
    except Exception as error:  # Pickling raises what it likes.
        return [f"The input could not be saved ({error}). The same call finds it again."]
    passed = "".join(f", {name}={name}" for name in variables if name != "inputs")
    passed += _keywords(trials.options, {*trials.formula.tensors} - _cotangents(trials))
    declared = f', precision="{trials.precision.declared}"' if trials.precision.declared else ""
    call = f"opconform.check_kernel(kernel, formula, *inputs{passed}{declared}, cases=1)"
    if by_result and not passed:
        call = f"opconform.assert_conforms(formula, kernel(*inputs), *inputs{declared})"
    return ["To replay it:", *(f"  {line}" for line in [*lines, call])]


def _cotangents(trials: Trials) -> set[str]:
    return (
        {*trials.formula.plan.cotangents} if isinstance(trials.formula, GradientFormula) else set()
    )


def _variables(trials: Trials, tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    formula, found = trials.formula, {}
    flagged = [name for name, each in formula.tensors.items() if each.requires_grad]
    if isinstance(formula, GradientFormula):
        plan, formula = formula.plan, formula.forward
        # A leaf that is written to cannot require a gradient. If none does, each gets one.
        flagged = [] if set(plan.wanted) & set(plan.written) else [*plan.wanted]
        given = {each.output: tensors[name] for name, each in plan.cotangents.items()}
        count = sum(kind == "tensor" for _, kind in plan.places)
        found["cotangents"] = [given.get(output) for output in range(count)]
    assert isinstance(formula, KernelFormula)
    leaves = {
        name: tensors[name].detach().requires_grad_(name in flagged) for name in formula.tensors
    }
    inputs, kwargs = formula.arguments(formula.with_plain_values(leaves))
    return {"inputs": list(inputs), **({"kwargs": kwargs} if kwargs else {}), **found}


def _keywords(options: Options, inputs: set[str]) -> str:
    scratch = [name for name in options.scratch if name in (*inputs, COTANGENT)]
    lists = {"out": [*options.out], "scratch": [*dict.fromkeys(scratch)]}
    return "".join(f", {option}={names!r}" for option, names in lists.items() if names)


def _source(value: Any, is_listed: bool) -> str:
    if is_listed and _is_plain(value):
        return _literal(value)
    with tempfile.NamedTemporaryFile(prefix="opconform-", suffix=".pt", delete=False) as file:
        torch.save(value, file)
    has_objects = bool(torch.serialization.get_unsafe_globals_in_checkpoint(file.name))
    return f"torch.load({file.name!r}{', weights_only=False' * has_objects})"


def _is_plain(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        is_exotic = value.is_complex() or (value.is_floating_point() and value.element_size() == 1)
        return bool(value.is_contiguous() and value.numel() and not is_exotic)
    if type(value) in (list, tuple, dict):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return type(value) in (type(None), bool, int, str, torch.dtype) or (
        type(value) is float and bool(np.isfinite(value))
    )


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_literal(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_literal, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if not isinstance(value, torch.Tensor):
        return repr(value)
    values = repr(shortest(array_of(value)))
    for word in ("nan", "inf", "-inf"):
        values = values.replace(repr(word), f'float("{word}")')
    device = "" if value.is_cpu else f', device="{value.device}"'
    leaf = ", requires_grad=True" * value.requires_grad
    return f"torch.tensor({values}, dtype={value.dtype}{device}{leaf})"
