"""Which gradients of a kernel are checked, and in which ways its backward pass is called."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from conformance.backends.user.results import places_in
from conformance.frontends.aten.tensors import Tensor, tensor_of, tensors_in
from conformance.kernels import probing
from conformance.kernels.controls import KernelCheck
from conformance.kernels.gradients import BackwardPass, Cotangent, GradientFormula
from conformance.kernels.kernel_formula import KernelFormula
from conformance.kernels.options import COTANGENT
from conformance.kernels.parameters import paired, parameters_of


def planned(check: KernelCheck, backward: bool | None, cotangents: Any) -> BackwardPass | None:
    """None if there is nothing to check, and nothing was asked for."""
    formula, asked = check.formula, bool(backward) or cotangents is not None
    flagged = [name for name, each in formula.tensors.items() if each.requires_grad]
    if backward is False and cotangents is not None:
        raise ValueError("cotangents are given, but backward is False")
    if backward is False or not (asked or flagged):
        return None
    reals = [k for k, v in formula.tensors.items() if _may_have_gradient(v)]
    reals = [name for name in reals if name not in (*formula.passing.plain, *check.options.out)]
    with probing.AutogradWatch() as autograd:
        run = probing.on_examples(formula)
    if not asked and autograd.saw_a_call:  # It is itself the formula of a backward kernel.
        return None
    plan = BackwardPass(places_in(run.result), tuple(run.written), (), {})
    wanted = flagged or [name for name in reals if _has_gradient(formula, plan, name)]
    outputs = _outputs(formula, plan, wanted)
    examples = _cotangents(formula, outputs, cotangents, check.options.seed)
    if not examples and (plan.written or not any(map(_may_have_gradient, outputs))):
        if not asked:
            return None
        raise ValueError("backward: the formula returns no tensor that has a gradient")
    draws = check.options.draws
    return replace(
        plan,
        wanted=tuple(wanted),
        cotangents=examples,
        parameters=_parameters(check),
        interchangeable=()
        if draws.reads_others
        else tuple(k for k in reals if k not in draws.names),
    )


def other_ways(plan: BackwardPass, has_scratch: bool) -> Iterator[tuple[str, BackwardPass]]:
    """Each with the words that follow those for its input."""
    if not has_scratch:
        yield "in a second backward pass", replace(plan, manner="twice")
    yield "with another call between the two passes", replace(plan, manner="after another call")
    for used in _parts([*plan.cotangents]):
        some = {name: plan.cotangents[name] for name in used}
        yield f"with only {', '.join(used)} given", replace(plan, cotangents=some)
    for wanted in _parts(plan.wanted):
        words = f"with only {', '.join(wanted)} requiring a gradient"
        yield words, replace(plan, wanted=wanted)
    if plan.parameters and plan.wanted:
        yield "with only the parameters requiring a gradient", replace(plan, wanted=())


def _parts(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Each alone, and all but each."""
    parts = [(name,) for name in names] + [tuple(n for n in names if n != k) for k in names]
    return [part for part in dict.fromkeys(parts) if 0 < len(part) < len(names)]


def _may_have_gradient(tensor: Tensor) -> bool:
    return bool(tensor.is_complex() or (tensor.is_floating_point() and tensor.element_size() > 1))


def _outputs(formula: KernelFormula, plan: BackwardPass, wanted: Sequence[str]) -> list[Tensor]:
    gradients = GradientFormula(formula, replace(plan, wanted=tuple(wanted)))
    return gradients.forward_outputs(formula.arrays())


def _has_gradient(formula: KernelFormula, plan: BackwardPass, name: str) -> bool:
    """PyTorch refuses to differentiate by some, such as running statistics and class weights."""
    try:
        return any(each.requires_grad for each in _outputs(formula, plan, [name]))
    except RuntimeError:
        return False


def _cotangents(
    formula: KernelFormula, outputs: Sequence[Tensor], given: Any, seed: int
) -> dict[str, Cotangent]:
    if given is None:
        rng = np.random.default_rng(seed)
        given = [
            tensor_of(np.asarray(rng.standard_normal(each.shape))).to(each.device, each.dtype)
            if each.requires_grad and _may_have_gradient(each)
            else None
            for each in outputs
        ]
    examples = list(given) if isinstance(given, tuple | list) else [given]
    if len(examples) != len(outputs):
        raise ValueError(
            f"cotangents takes a tensor or None for each of the formula's {len(outputs)} results"
        )
    found, stem = {}, COTANGENT + "_" * (COTANGENT in formula.tensors)
    for number, (example, output) in enumerate(zip(examples, outputs, strict=True)):
        if example is not None:
            _check_cotangent(number, example, output)
            name = f"{stem}_{number}" if len(outputs) > 1 else stem
            found[name] = Cotangent(number, example.detach())
    return found


def _check_cotangent(number: int, example: Any, output: Tensor) -> None:
    if not output.requires_grad:
        raise ValueError(f"cotangents: result {number} of the formula has no gradient; give None")
    if not torch.is_tensor(example) or (example.shape, example.dtype) != (
        output.shape,
        output.dtype,
    ):
        raise ValueError(
            f"cotangents: result {number} needs a tensor of {list(output.shape)} in {output.dtype}"
        )


def _parameters(check: KernelCheck) -> Mapping[str, tuple[Tensor, Tensor]]:
    formula, outputs = check.formula, []
    if not parameters_of(formula.function):
        return {}
    kernel = check.kernel.__wrapped__  # type: ignore[attr-defined]
    if not parameters_of(kernel):  # It may be a function that holds them.
        # If it fails, the forward pass will say so.
        with contextlib.suppress(Exception), torch.inference_mode(False), torch.enable_grad():
            outputs = tensors_in(
                formula.apply(check.kernel, formula.tensors_like(formula.arrays()))
            )
    return paired(formula.function, kernel, outputs)
