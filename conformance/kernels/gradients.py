"""A backward pass as a formula: its inputs include the cotangents, and its results are the gradients."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch

from conformance.backends.user.results import leaves, matched, tensors_among
from conformance.core.op import Place, Shapes
from conformance.core.outcome import Fault
from conformance.frontends.aten.modes import LightDispatchMode
from conformance.frontends.aten.tensors import Tensor, array_of, differ
from conformance.kernels.drawing import Undrawn
from conformance.kernels.formula import Formula
from conformance.kernels.kernel_formula import KernelFormula
from reference.numerics import Array
from reference.numerics.definition import REQUIRED

Manner = Literal["once", "twice", "after another call"]
GRADIENT_OF = "the gradient of "


@dataclass(frozen=True)
class Cotangent:
    """For the tensor of that number among those that the formula returns."""

    output: int
    example: Tensor


@dataclass(frozen=True)
class BackwardPass:
    """One way to differentiate: with respect to the inputs that are `wanted` and to `parameters`, each
    a pair of the formula's and the kernel's. `places` says how the forward result is built, and
    `written` names the inputs that the forward pass writes to.
    """

    places: tuple[Place, ...]
    written: tuple[str, ...]
    wanted: tuple[str, ...]
    cotangents: Mapping[str, Cotangent]
    parameters: Mapping[str, tuple[Tensor, Tensor]] = field(default_factory=dict)
    manner: Manner = "once"
    interchangeable: tuple[str, ...] = ()  # Inputs that stay valid with their values reversed.


class GradientFormula(Formula):
    """`absent` names the gradients that the kernel last left as None. They are judged as zeros."""

    def __init__(self, forward: KernelFormula, plan: BackwardPass) -> None:
        super().__init__(forward.function, *forward.arguments(forward.tensors))
        self.forward, self.plan = forward, plan
        self.inputs = dict.fromkeys(self.tensors, REQUIRED)
        self.absent: set[str] = set()

    @property
    def tensors(self) -> dict[str, Tensor]:
        return self.forward.tensors | {k: v.example for k, v in self.plan.cotangents.items()}

    def apply(self, function: Callable[..., Any], tensors: Mapping[str, Tensor]) -> Any:
        is_kernel = function is not self.function
        parameters = {name: pair[is_kernel] for name, pair in self.plan.parameters.items()}
        return self.gradients(function, tensors, parameters, is_kernel)

    def gradients(
        self,
        function: Callable[..., Any],
        tensors: Mapping[str, Tensor],
        parameters: Mapping[str, Tensor],
        is_kernel: bool,
    ) -> dict[str, Tensor]:
        with torch.inference_mode(False), torch.enable_grad():
            given = self._leaves_of(tensors)
            sources = {name: given[name] for name in self.plan.wanted} | dict(parameters)
            outputs = self._outputs(function, given, is_kernel)
            pairs = [(outputs[c.output], tensors[name]) for name, c in self.plan.cotangents.items()]
            pairs = [pair for pair in pairs if getattr(pair[0], "requires_grad", False)]
            if not pairs:
                found: Sequence[Tensor] = [None] * len(sources)
            elif is_kernel:
                found = self._of_kernel(function, given, pairs, [*sources.values()])
            else:
                found = _differentiated(pairs, [*sources.values()])
        named = dict(zip(sources, found, strict=True))
        if is_kernel:
            self.absent = {GRADIENT_OF + name for name, each in named.items() if each is None}
        return {
            GRADIENT_OF + name: torch.zeros_like(sources[name]) if each is None else each
            for name, each in named.items()
        }

    def forward_outputs(self, inputs: Mapping[str, Array]) -> list[Tensor]:
        with torch.inference_mode(False), torch.enable_grad():
            given = self._leaves_of(self.forward.tensors_like(inputs))
            return self._outputs(self.function, given, is_kernel=False)

    def cotangent_shapes(self, inputs: Mapping[str, Array]) -> Shapes:
        """Raises `Undrawn` if the formula refuses these inputs."""
        try:
            outputs = self.forward_outputs(inputs)
            return {k: tuple(outputs[c.output].shape) for k, c in self.plan.cotangents.items()}
        except Exception as error:
            raise Undrawn(f"the formula fails: {error}") from error

    def fitted(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """With each cotangent cut or repeated to the shape of its output."""
        shapes = self.cotangent_shapes(inputs)
        return dict(inputs) | {name: _fitted(inputs[name], at) for name, at in shapes.items()}

    def _leaves_of(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        wanted = self.plan.wanted
        return {k: tensors[k].detach().requires_grad_(k in wanted) for k in self.forward.tensors}

    def _outputs(
        self, function: Callable[..., Any], given: Mapping[str, Tensor], is_kernel: bool
    ) -> list[Tensor]:
        # Autograd lets nothing write to a leaf. Those writes were judged with the forward pass.
        copies = {name: given[name].clone() for name in self.plan.written}
        with contextlib.nullcontext() if is_kernel else _RecomputedWeights():
            result = self.forward.call(function, {**given, **copies}, as_formula=not is_kernel)
        if not is_kernel:
            return [leaf for _, leaf in leaves(result) if torch.is_tensor(leaf)]
        if (found := matched(result, self.plan.places)) is None:
            raise Fault("shape", "its result is not built as the formula's is")
        return tensors_among(found, self.plan.places)

    def _of_kernel(
        self,
        kernel: Callable[..., Any],
        given: Mapping[str, Tensor],
        pairs: Sequence[tuple[Tensor, Tensor]],
        sources: Sequence[Tensor],
    ) -> Sequence[Tensor]:
        if self.plan.manner == "after another call":
            others = {k: v.detach().clone() for k, v in given.items()}
            others |= {
                k: others[k].flip([*range(others[k].ndim)]) for k in self.plan.interchangeable
            }
            with contextlib.suppress(Exception):  # The formula has not been asked about these.
                self._outputs(kernel, self._leaves_of(others), is_kernel=True)
        before = [array_of(output).copy() for output, _ in pairs]
        pairs = [(output, _as_autograd_gives(cotangent)) for output, cotangent in pairs]
        found = (_twice if self.plan.manner == "twice" else _differentiated)(pairs, sources)
        may_change = set(self.forward.passing.scratch) & set(given)  # A result may be one of those.
        if not may_change and any(map(differ, before, (output for output, _ in pairs))):
            raise Fault("mutation", "the result of the forward pass was changed")
        return found


class _RecomputedWeights(LightDispatchMode):
    """A fused backward pass works attention's scores out anew, and subtracts the logsumexp that it
    saved. Their errors then do not cancel, as they do in a softmax. Scores in 16 bits have more anyway.
    """

    def __torch_dispatch__(self, op: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            result = op(*given, **(named or {}))
            if op.overloadpacket.__name__ not in ("_softmax", "_safe_softmax"):
                return result
            scores, axis = given[:2]
            if scores.element_size() < 4 or scores.dtype != result.dtype or not scores.numel():
                return result
            total = scores.logsumexp(axis, keepdim=True)
            return (scores - total.masked_fill(total == -torch.inf, 0)).exp()


def _differentiated(
    pairs: Sequence[tuple[Tensor, Tensor]], sources: Sequence[Tensor], retain: bool = False
) -> Sequence[Tensor]:
    outputs, cotangents = zip(*pairs, strict=True)
    try:
        found: Sequence[Tensor] = torch.autograd.grad(
            outputs, sources, cotangents, retain_graph=retain, allow_unused=True
        )
    except RuntimeError as error:
        if "incompatible with .grad()" in str(error):  # A reentrant checkpoint, which is no fault.
            raise NotImplementedError(str(error)) from error
        raise
    return found


def _twice(pairs: Sequence[tuple[Tensor, Tensor]], sources: Sequence[Tensor]) -> Sequence[Tensor]:
    """The second pass shows what the first did to the saved tensors. To refuse it aloud is no fault,
    as compiled code may, unless autograd does so because one was changed.
    """
    try:
        _differentiated(pairs, sources, retain=True)
        return _differentiated(pairs, sources)
    except Exception as error:
        if "modified by an inplace operation" in str(error):
            raise Fault("mutation", "the first backward pass changed a saved tensor") from None
        raise NotImplementedError(f"a second backward pass: {error}") from error


def _as_autograd_gives(cotangent: Tensor) -> Tensor:
    """One that is broadcast and constant comes as that of a sum does: as a single element."""
    if not (cotangent.ndim > 1 and cotangent.numel() and cotangent.stride(0) == 0):
        return cotangent
    first = cotangent[(0,) * cotangent.ndim]
    return first.expand(cotangent.shape) if (cotangent == first).all() else cotangent


def _fitted(array: Array, shape: tuple[int, ...]) -> Array:
    if array.ndim == len(shape) and all(map(int.__ge__, array.shape, shape)):
        return np.array(array[tuple(map(slice, shape))])
    return np.resize(array, shape)
