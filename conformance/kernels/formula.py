"""A formula with the arguments that it is called with, as an op's definition."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree

from conformance.core.dtypes import FLOATS
from conformance.frontends.aten.call import Rule
from conformance.frontends.aten.choices import ChoiceShadows
from conformance.frontends.aten.evaluation import Course, Evaluation, evaluated
from conformance.frontends.aten.rules import RULES
from conformance.frontends.aten.sampling import SampledShadows
from conformance.frontends.aten.selecting import UNDECIDED, whichever_way
from conformance.frontends.aten.shadows import Shadows
from conformance.frontends.aten.tensors import (
    PACKED,
    NoRule,
    Tensor,
    Undecided,
    array_of,
    differ,
    dtype_of,
    tensor_laid_as,
    tensor_of,
    tensors_in,
)
from conformance.kernels import depth
from reference.numerics import FORMATS, Answer, Array, Definition, Precision
from reference.numerics.definition import REQUIRED

_SLIPS = (NameError, AttributeError, KeyError)  # In the formula's text, so no input is to blame.


class Formula(Definition):
    """Its inputs are the tensors among the arguments, each named for its parameter.

    Its outputs are the tensors that it returns, and then the inputs that it writes to.
    """

    written: tuple[str, ...] = ()  # Inputs that count as written to, whatever one evaluation does.

    def __init__(
        self, function: Callable[..., Any], given: Sequence[Any], named: Mapping[str, Any]
    ) -> None:
        if not callable(function):
            raise ValueError(f"a formula is a function of tensors, not {type(function).__name__}")
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__).replace(
            "<lambda>", "formula"
        )
        self.__doc__ = inspect.getdoc(function)
        paths, self._structure = _pytree.tree_flatten_with_path((tuple(given), dict(named)))
        self._leaves = [
            tensor_of(leaf) if isinstance(leaf, np.ndarray) else leaf for _, leaf in paths
        ]
        positional = _parameter_names(function, len(given))
        self._places = {
            _name(path, positional): place
            for place, (path, _) in enumerate(paths)
            if isinstance(self._leaves[place], torch.Tensor)
        }
        self.inputs, self.attributes = dict.fromkeys(self._places, REQUIRED), {}

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: self._leaves[place] for name, place in self._places.items()}

    def arrays(self) -> dict[str, Array]:
        found = {}
        for name, tensor in self.tensors.items():
            try:
                found[name] = array_of(tensor)
            except (TypeError, RuntimeError) as error:
                raise ValueError(
                    f"the input {name!r} cannot be read: {str(error).splitlines()[0]}"
                ) from None
        return found

    def tensors_like(self, arrays: Mapping[str, Array]) -> dict[str, Tensor]:
        """New ones, on the devices of the first. Outside inference mode, they count their writes."""
        with torch.inference_mode(False):
            return {k: tensor_laid_as(arrays[k], first.device) for k, first in self.tensors.items()}

    def apply(self, function: Callable[..., Any], tensors: Mapping[str, Tensor]) -> Any:
        """Calls the formula, or a kernel that takes the same, with these in place of the first tensors."""
        leaves = list(self._leaves)
        for name, place in self._places.items():
            first, tensor = self._leaves[place], tensors[name]
            tensor = tensor.view(first.dtype) if dtype_of(first.dtype) == PACKED else tensor
            leaves[place] = tensor.requires_grad_(first.requires_grad)
        given, named = _pytree.tree_unflatten(leaves, self._structure)
        return function(*given, **named)

    def answers(self, precision: Precision, /, *inputs: Any, **named: Any) -> tuple[Answer, ...]:
        return self.evaluated(
            precision, dict(zip(self.inputs, inputs, strict=False)) | named
        ).answers

    def evaluated(
        self, precision: Precision, arrays: Mapping[str, Array], rules: Mapping[str, Rule] = RULES
    ) -> Evaluation:
        """The formula gets the arrays in their own layouts. If it is deep, and the errors that its
        steps carry on have grown wide, it runs once more to sample how they travel.
        """
        whichever = functools.partial(self._whichever_way, precision, arrays, rules)
        course, carried = Course(), None
        try:
            carried = self._carried(precision, arrays, rules, course)
            if not depth.is_wide(carried, course, precision):
                return whichever(carried, course)
        except Undecided:
            if not depth.is_deep(course):
                raise
            carried = None
        gradients, again = course.differentiates or not carried, Course()
        try:
            sampled = whichever(
                self._on(SampledShadows(precision), arrays, rules, again, gradients), again
            )
        except (NoRule, Undecided):
            if not carried:
                raise
            return whichever(carried, course)
        if not carried:
            return sampled
        found = depth.sharper(carried, sampled)
        return replace(sampled, work=found.work) if course.masks.near_ties else found

    def _whichever_way(
        self,
        precision: Precision,
        arrays: Mapping[str, Array],
        rules: Mapping[str, Rule],
        found: Evaluation,
        course: Course,
    ) -> Evaluation:
        """With all left open that depends on a mask near a tie."""
        for masks in course.masks.other_ways(found.work):
            try:
                other = self._carried(precision, arrays, rules, Course(masks=masks))
            except ValueError:  # The shapes may fit only as the masks truly are.
                raise Undecided(UNDECIDED) from None
            if other.written != found.written or _values(other.result) != _values(found.result):
                raise Undecided(UNDECIDED)
            answers = whichever_way(found.answers, other.answers)
            found = replace(found, answers=answers, work=found.work + other.work)
        return found

    def _carried(
        self,
        precision: Precision,
        arrays: Mapping[str, Array],
        rules: Mapping[str, Rule],
        course: Course,
    ) -> Evaluation:
        """A module's weights ask for gradients, but few modules take any. Without, steps are soon freed."""
        if isinstance(self.function, torch.nn.Module):
            try:
                return self._on(ChoiceShadows(precision), arrays, rules, course, gradients=False)
            except ValueError as error:
                if "require grad" not in str(error):
                    raise
        return self._on(ChoiceShadows(precision), arrays, rules, course)

    def _on(
        self,
        shadows: Shadows,
        arrays: Mapping[str, Array],
        rules: Mapping[str, Rule],
        course: Course,
        gradients: bool = True,
    ) -> Evaluation:
        tensors = self.tensors_like(arrays)

        def is_written(name: str) -> bool:
            tensor = tensors[name]
            return name in self.written or shadows.has(tensor) or was_written(tensor, arrays[name])

        try:
            call = functools.partial(self.apply, self.function, tensors)
            found = evaluated(call, tensors, is_written, shadows, rules, course, gradients)
        except (NoRule, Undecided, *_SLIPS):
            raise
        except Exception as error:
            raise ValueError(f"the formula fails: {type(error).__name__}: {error}") from error
        self._refuse_hidden_writes(shadows)
        if not found.answers:
            raise ValueError("the formula must return a tensor, or write to one of its arguments")
        return found

    def _refuse_hidden_writes(self, shadows: Shadows) -> None:
        for leaf in self._leaves:
            if not torch.is_tensor(leaf) and any(map(shadows.has, _tensors_inside(leaf))):
                raise NoRule(
                    f"the formula writes to a tensor inside a {type(leaf).__name__}, which cannot be "
                    "copied and compared; pass that tensor by itself, or in a list or a dict"
                )


def was_written(tensor: Tensor, before: Array) -> bool:
    """A write may leave the values as they were, and PyTorch does not count one through `.data`."""
    return bool(tensor._version) or differ(before, tensor)


def _values(result: Any) -> list[Any]:
    """What it returns beside tensors, such as a count."""
    return [leaf for leaf in _pytree.tree_leaves(result) if isinstance(leaf, int | float)]


def _tensors_inside(holder: Any) -> list[Tensor]:
    return tensors_in(dict(vars(holder))) if hasattr(holder, "__dict__") else []


def dtype_under_test(arrays: Sequence[Array]) -> str:
    """The narrowest, which names a case. Each step of a formula has a dtype of its own."""
    reals = {array.real.dtype.name for array in arrays} & set(FLOATS)
    return min(reals, key=lambda name: FORMATS[name].digits, default="float32")


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):  # PyTorch's own functions do not tell.
        return [f"input{place}" for place in range(count)]
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"input{place}" for place in range(len(names), count))]


def _name(path: Sequence[Any], positional: Sequence[str]) -> str:
    _, first, *inner = (getattr(key, "idx", getattr(key, "key", key)) for key in path)
    return "_".join(map(str, [positional[first] if isinstance(first, int) else first, *inner]))
