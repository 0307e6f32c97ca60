"""A call of a PyTorch function that is one op of the catalogue, answered by that op's definition."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import _disable_current_modes

from conformance.core.op import Op
from conformance.frontends.aten import readers
from conformance.frontends.aten.rules import RULES
from conformance.frontends.aten.shadows import Shadows
from conformance.frontends.aten.tensors import NoRule, Tensor, array_of, dtype_of, tensors_in
from reference.numerics import Answer, ByHand, Definition, Tracked
from reference.numerics.definition import Output, answer_of, each_of, with_inherited

# PyTorch splits these into steps before a rule could see them.
_SPLIT = {
    *("bce_with_logits", "kl_div", "l1_loss", "cross_entropy", "nll_loss", "embedding_bag"),
    *("scaled_dot_product_attention", "normalize", "rms_norm", "instance_norm", "scatter_reduce"),
    *("global_avg_pool", "avg_pool2d", "max_pool2d", "interpolate", "roi_align", "nms"),
}
# PyTorch does not run these for their shapes.
_DEAR = {"matmul", "linear", "conv1d", "conv2d", "conv_transpose2d", "scaled_dot_product_attention"}


@dataclass(frozen=True)
class WholeOp:
    """`answers` is for a formula that is this call alone, which then gets the op's own verdict."""

    result: Any
    answers: Callable[[], tuple[Answer, ...]] | None


@dataclass(frozen=True)
class FunctionCall:
    """`steps` is the function itself, or the same in ops that have rules."""

    function: Any
    steps: Callable[..., Any]
    given: Sequence[Any]
    named: Mapping[str, Any]
    shadows: Shadows

    @functools.cached_property
    def tensors(self) -> list[Tensor]:
        return tensors_in((self.given, self.named))

    @functools.cached_property
    def is_first(self) -> bool:
        """Whether no earlier step has rounded what it takes."""
        return not any(map(self.shadows.has, self.tensors))

    @property
    def has_gradient(self) -> bool:
        return torch.is_grad_enabled() and any(each.requires_grad for each in self.tensors)

    def by_steps(self) -> Any:
        return self.steps(*self.given, **self.named)

    @functools.cached_property
    def _op(self) -> str:
        """The op that it may be, if any."""
        name = readers.op_of(self.function)
        return name if name and self._is_plain() else ""

    @property
    def steps_give_the_same(self) -> bool:
        """If they have rules. A gradient needs them in any case."""
        if not self._op or self._op in _SPLIT or self.is_first:
            return False
        return self._op in RULES or self.has_gradient

    def as_one_op(self) -> WholeOp | None:
        """None where it goes beyond the op."""
        if not self._op:
            return None
        with _disable_current_modes():
            read = readers.read(self.function, self.given, self.named)
        if (
            not read
            or read[1].pop(readers.BEYOND, "")
            or not self._fits(readers.OPS[read[0]], read[1])
        ):
            return None
        try:
            return self._answered(readers.OPS[read[0]].definition, read[1])
        except NoRule:
            raise
        except ValueError:  # Outside the op's domain, its steps may still have a meaning.
            return None

    def _is_plain(self) -> bool:
        """It writes to nothing, and its reals have one dtype, which is its result's."""
        name = getattr(self.function, "__name__", "").partition(".")[0]
        writes = name.endswith("_") and not name.endswith("__")
        if writes or self.named.get("inplace") or self.named.get("out") is not None:
            return False
        reals = {each.dtype for each in self.tensors if each.is_floating_point()}
        if len(reals) != 1 or torch._C._are_functorch_transforms_active():
            return False
        others = [each for each in self.tensors if not each.is_floating_point()]
        return not (torch._C._is_any_autocast_enabled() or any(map(self.shadows.has, others)))

    def _fits(self, op: Op, arguments: Mapping[str, Any]) -> bool:
        """A number, or a tensor of whole numbers, is rounded if it stands for a real input."""
        inputs = {k: v for k, v in arguments.items() if k in op.inputs and v is not None}
        shapes = {name: tuple(each.shape) for name, each in inputs.items()}
        kinds = op.inputs_given(shapes, {k: dtype_of(v.dtype) for k, v in inputs.items()})
        are_alike = all(
            each.is_floating_point() != bool(kinds[k].dtypes) for k, each in inputs.items()
        )
        return op.arithmetic and are_alike and len(inputs) == len(self.tensors)

    def _answered(self, op: Definition, arguments: dict[str, Any]) -> WholeOp:
        first = next(each for each in self.tensors if each.is_floating_point())
        p = self.shadows.precision(first.dtype)
        held = self._operands(arguments)
        exact = {k: _exactly(v) for k, v in held.items()}
        is_exact = all(each.is_exact for each in held.values() if isinstance(each, Tracked))
        outputs = each_of(op.formula(p, **(exact if isinstance(op, ByHand) else held)))
        onward = outputs
        if isinstance(op, ByHand) and not (self.is_first or is_exact):
            onward = (self._with_inherited(outputs[0]),)
        updates = arguments.get("running_mean") is not None and arguments.get("use_input_stats")
        result = self._result(op, onward, first, bool(updates))

        def answers() -> tuple[Answer, ...]:
            """The judge tries by itself what comes of reading a subnormal as 0."""
            found = outputs if is_exact else each_of(op.formula(p, **exact))
            dtypes = (dtype_of(each.dtype) for each in tensors_in(result))
            pairs = zip(map(answer_of, found), dtypes, strict=True)
            return tuple(replace(each, dtype=dtype) for each, dtype in pairs)

        return WholeOp(result, answers if self.is_first or is_exact else None)

    def _operands(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        def operand(tensor: Tensor) -> Any:
            return self.shadows.read(tensor) if tensor.is_floating_point() else array_of(tensor)

        with _disable_current_modes():
            return {k: operand(v) if torch.is_tensor(v) else v for k, v in arguments.items()}

    def _with_inherited(self, own: Output) -> Tracked:
        """In float64, PyTorch's steps pass the operands' errors on, and add next to none."""
        if not isinstance(own, Tracked):
            raise NoRule(f"the formula gives {self.function} values that depend on rounding")

        def widened(tensor: Tensor) -> Tensor:
            return tensor.detach().double() if tensor.is_floating_point() else tensor

        given, named = self._with_each(widened)
        result = self.steps(*given, **named)
        with _disable_current_modes():
            return with_inherited(own, self.shadows.read(result))

    def _with_each(self, change: Callable[[Tensor], Tensor]) -> Any:
        return _pytree.tree_map_only(torch.Tensor, change, (self.given, dict(self.named)))

    def _as_it_should_be(self, tensor: Tensor) -> Tensor:
        """One with a shadow may hold anything, and a kernel takes a box for a place in memory."""
        if not (self.shadows.has(tensor) and (found := self.shadows.read(tensor)).is_exact):
            return tensor
        return tensor.clone().copy_(torch.from_numpy(np.array(found.value, np.float64)))

    def _result(
        self, op: Definition, outputs: Sequence[Output], like: Tensor, updates: bool
    ) -> Any:
        """The steps are taken too where a gradient, a running statistic or a later step needs them."""
        result, tracked = None, [each for each in outputs if isinstance(each, Tracked)]
        if self.has_gradient or updates or len(tracked) < len(outputs):
            with contextlib.suppress(NoRule):
                result = self.by_steps()
        by_steps = result is not None
        with _disable_current_modes():
            if not by_steps and op.name in _DEAR:
                result = like.new_zeros(tracked[0].shape)
            elif not by_steps:
                given, named = self._with_each(self._as_it_should_be)
                result = self.function(*given, **named)
            for tensor, found in zip(tensors_in(result), outputs, strict=True):
                if isinstance(found, Tracked):
                    self.shadows.write(tensor, found)
                elif not by_steps:  # Of several right answers, a later step may meet any.
                    self.shadows.write(tensor, self.shadows.read(tensor).within(np.inf))
        return result


def _exactly(operand: Any) -> Any:
    return Tracked(operand.value, operand.p) if isinstance(operand, Tracked) else operand
