"""Runs a formula with each ATen op answered by its rule."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel

from conformance.frontends.aten import complex_numbers, composites, readers, spelled
from conformance.frontends.aten.call import Call, Rule, arguments_of
from conformance.frontends.aten.fused_gradient import may_be_fused, softmax_gradient
from conformance.frontends.aten.modes import AUTOGRAD, Interceptor, LightDispatchMode
from conformance.frontends.aten.reinterpreting import TwinTensors, regrouped
from conformance.frontends.aten.rules import (
    DECOMPOSED,
    IN_DTYPE,
    RULES,
    formats,
    moves,
    norms,
    products,
)
from conformance.frontends.aten.sampling import SampledShadows
from conformance.frontends.aten.selecting import Masks
from conformance.frontends.aten.shadows import Shadows, Step
from conformance.frontends.aten.tensors import (
    WHOLE_OF_SIZE,
    NoRule,
    Tensor,
    Undecided,
    array_of,
    dtype_of,
    is_float8,
    is_real,
    tensor_of,
    tensors_in,
    unpacked,
)
from conformance.frontends.aten.whole_ops import FunctionCall, WholeOp
from reference.numerics import Answer, Bounded
from reference.numerics.choices import Listed
from reference.numerics.named import narrowed
from reference.numerics.tracked import Tracked, rounded

# Their results are exact, or they read no values.
_PLAIN = {
    "_unsafe_view",
    "is_same_size",
    "_assert_async",
    "_assert_tensor_metadata",
    "eye",
    "empty_strided",
}
_PLAIN |= {
    f"{a}{kind}{b}"
    for kind in ("zeros", "ones", "empty")
    for a, b in (("", ""), ("new_", ""), ("", "_like"))
}
_PLAIN |= {"new_empty_strided", "empty_permuted", "_efficientzerotensor", "unsafe_split"}
_MOVES = {*moves.RULES, "clone", "copy", "_to_copy"}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_WORK_OF_A_STEP = 2500  # A step takes about as long as this many elements do.
_LEAVING = {torch.Tensor.numpy, torch.Tensor.tolist, torch.Tensor.__array__, torch.Tensor.data_ptr}


@dataclass(frozen=True)
class Evaluation:
    """`answers` says what an honest evaluation may give for each tensor in the formula's `result`,
    and then for each argument that it has `written` to. `work` grows as the time that this took.
    """

    result: Any
    written: tuple[str, ...]
    answers: tuple[Answer, ...]
    work: int


@dataclass
class Course:
    """What an evaluation has done, which is known even if it fails: how many of its `steps` have taken
    a rounded value, whether it `differentiates`, and which `masks` have decided its shapes.
    """

    steps: int = 0
    differentiates: bool = False
    masks: Masks = field(default_factory=Masks)


def evaluated(
    formula: Callable[[], Any],
    arguments: Mapping[str, Tensor],
    is_written: Callable[[str], bool],
    shadows: Shadows,
    rules: Mapping[str, Rule],
    course: Course,
    gradients: bool = True,
) -> Evaluation:
    """`is_written` is asked about each argument once the formula has run. With `gradients`, autograd
    holds on to the steps' tensors, and so to their shadows.
    """
    with (
        np.errstate(all="ignore"),
        torch.inference_mode(False),
        torch.set_grad_enabled(gradients),
        _without_fused_kernels(),
    ):
        with _Ops(shadows, rules, course) as ops, _Functions(ops) as functions:
            result = formula()
        written = tuple(filter(is_written, arguments))
        outputs = [*tensors_in(result), *(arguments[name] for name in written)]
        with ops if any(each.is_complex() for each in outputs) else contextlib.nullcontext():
            outputs = [complex_numbers.pairs(z) if z.is_complex() else z for z in outputs]
        answers = functions.own_answers(outputs) or tuple(
            _answer(shadows, each) for each in outputs
        )
    return Evaluation(result, written, answers, ops.work)


@contextlib.contextmanager
def _without_fused_kernels() -> Iterator[None]:
    """For attention and LSTMs inside PyTorch's own functions. As by name, attention's steps may be
    rounded to 16 bits.
    """
    cuda, mkldnn = torch.backends.cuda, torch.backends.mkldnn
    in_16_bits, fused = cuda.fp16_bf16_reduction_math_sdp_allowed(), mkldnn.enabled
    cuda.allow_fp16_bf16_reduction_math_sdp(True)
    mkldnn.enabled = False
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        cuda.allow_fp16_bf16_reduction_math_sdp(in_16_bits)
        mkldnn.enabled = fused


def _answer(shadows: Shadows, result: Tensor) -> Bounded:
    found = shadows.measured(result := unpacked(result))
    if result.dtype.is_floating_point and not found.is_exact:
        # Steps in another order round elsewhere, which among subnormals costs a whole spacing.
        spacing = found.p.work(found.p.storage.smallest_normal) * 2 * found.p.storage.u
        if np.min(found.radius, initial=np.inf) < found.p.storage.smallest_normal:
            found = found.within(np.where(found.radius > 0, spacing, 0), 1)
    answer = replace(
        found.bounded(), dtype="float32" if is_float8(result.dtype) else dtype_of(result.dtype)
    )
    if result.dtype.is_floating_point:
        return shadows.qualified(answer, result)
    # The tensor itself holds whole numbers with all their digits, which its shadow may lack.
    whole = array_of(result).astype(np.uint64 if result.dtype == torch.uint64 else np.int64)
    return shadows.qualified(replace(answer, value=whole, likely=None), result)


def _refuse_long_numbers(result: Any, *operands: Any) -> None:
    """A rule works on reals. It may turn long whole numbers into reals or back, but not pass them on."""
    results = tensors_in(result)
    whole = [t for t in tensors_in(operands) if not t.is_floating_point()]
    if not whole or any(t.is_floating_point() for t in results):
        return
    if any(t.element_size() == 8 and (t.double().abs() >= 2**53).any() for t in whole + results):
        raise Undecided(
            "the formula mixes whole numbers past 2⁵³ with ones that depend on rounding"
        )


def _in_dtype(name: str, call: Call, found: Tracked, dtype: Any) -> Tracked:
    if is_real(dtype) and not isinstance(found, Listed):
        found = narrowed(found, call.shadows.precision(dtype))
    if dtype != call.dtype or (is_real(dtype) and not is_float8(dtype)):
        return found
    return formats.in_its_dtype(name, call, found, moves=name in moves.RULES)


def _is_beyond_the_catalogue(call: FunctionCall) -> bool:
    """No op of it takes complex numbers, or reals of 8 bits."""
    is_narrow = any(each.is_floating_point() and each.element_size() == 1 for each in call.tensors)
    return is_narrow or complex_numbers.are_used("", call.given, call.named)


class _Functions(Interceptor):
    def __init__(self, ops: "_Ops") -> None:
        super().__init__()
        self._ops = ops
        self._last: WholeOp | None = None
        self._work_then = 0

    def call(self, function: Any, given: Any, named: dict[str, Any]) -> Any:
        if function in _LEAVING and given[0].is_floating_point():
            raise NoRule(
                f"the formula leaves PyTorch through {function.__name__}, where no error can be tracked"
            )
        self._ops.course.differentiates |= function in AUTOGRAD
        steps = composites.FUNCTIONS.get(function) or spelled.FUNCTIONS.get(function, function)
        call = FunctionCall(function, steps, given, named, self._ops.shadows)
        # A whole op would carry its inner errors on, and has no runs.
        if isinstance(self._ops.shadows, SampledShadows) or _is_beyond_the_catalogue(call):
            return call.by_steps()
        # Rules of a faulty kernel must meet every step.
        if self._ops.rules is not RULES or call.steps_give_the_same:
            try:
                return call.by_steps()
            except NoRule:
                if not (found := call.as_one_op()):
                    raise
        elif not (found := call.as_one_op()):
            return call.by_steps()
        if not named:
            self._ops.shadows.note_whole_op(
                readers.op_of(function) or "", call.tensors, found.result
            )
        self._ops.course.steps += not call.is_first
        self._ops.count(*call.tensors, *tensors_in(found.result))
        self._last, self._work_then = found, self._ops.work
        return found.result

    def own_answers(self, outputs: Sequence[Tensor]) -> tuple[Answer, ...]:
        """Empty unless these are the results of one op, and no step came after it."""
        if not (self._last and self._last.answers and self._work_then == self._ops.work):
            return ()
        are_its = [*map(id, outputs)] == [*map(id, tensors_in(self._last.result))]
        return self._last.answers() if are_its else ()


class _Ops(LightDispatchMode):
    def __init__(self, shadows: Shadows, rules: Mapping[str, Rule], course: Course) -> None:
        super().__init__()
        self.shadows, self.rules, self.course = shadows, rules, course
        self.work = 0
        self._twins = TwinTensors()

    def __torch_dispatch__(self, op: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            result = self._step(op, given, named or {})
            self.count(*(() if op.is_view else (*given, result)))
            return result

    def count(self, *touched: Any) -> None:
        self.work += _WORK_OF_A_STEP + sum(t.numel() for t in touched if torch.is_tensor(t))

    def _step(self, op: Any, given: Sequence[Any], named: dict[str, Any]) -> Any:
        name = op.overloadpacket.__name__
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise NoRule(f"the formula uses {op}, which is random")
        if op.namespace == "prims":
            with self:
                return op.prim_impl(*given, **named)
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), _COMPOSITE):
            with self:
                return op._op_dk(_COMPOSITE, *given, **named)
        is_view = op.is_view or torch.Tag.inplace_view in op.tags
        if op is torch.ops.aten.view.dtype:
            return self._viewed(*given)
        if name in _PLAIN or is_view:
            return op(*given, **named)
        if name.startswith(spelled.FOR_EACH):
            with self:
                return spelled.for_each(op, given, named)
        if complex_numbers.are_used(name, given, named):
            with self:
                return complex_numbers.by_parts(op, given, named)
        if name in spelled.OPS and "out" not in named and self._takes_rounding(given):
            with self:
                return spelled.OPS[name](*given, **named)
        if name == "_local_scalar_dense":
            return self._number(given[0])
        if name == "nonzero":
            with self:
                mask = given[0].bool()
            return op(self._settled(mask))
        if op._schema.is_mutable and (name.endswith("_") or "out" in named):
            target = self._in_place(op, given, named)
            self._twins.follow(target, self._copy_bits)
            return target
        if name in moves.RULES:
            given = self._with_settled_masks(op, given)
        if not self._takes_rounding(given, named):
            result = op(*given, **named)
            if not any(t.is_floating_point() for t in tensors_in(result)):
                return result  # Whole numbers in, and whole numbers out.
        if op.namespace == "aten" and name in self.rules:
            return self._by_rule(op, given, named)
        return self._by_steps(op, given, named)

    def _settled(self, mask: Tensor) -> Tensor:
        """One that decides a shape cannot stay open."""
        if getattr(mask, "dtype", None) != torch.bool or not self.shadows.has(mask):
            return mask
        is_open = np.asarray(self.shadows.measured(mask).likely > 0)
        return tensor_of(self.course.masks.settled(array_of(mask), is_open, self.work), mask.device)

    def _with_settled_masks(self, op: Any, given: Sequence[Any]) -> list[Any]:
        def settled(index: Any) -> Any:
            is_list = isinstance(index, list | tuple)
            return [*map(self._settled, index)] if is_list else self._settled(index)

        pairs = zip(op._schema.arguments, given, strict=False)
        return [settled(each) if kind.name in moves.INDICES else each for kind, each in pairs]

    def _viewed(self, tensor: Tensor, dtype: Any) -> Tensor:
        if tensor.dtype.to_real() == dtype.to_real():
            return tensor.view(dtype)
        self._twins.pairs.append((tensor, found := self._reinterpreted(tensor, dtype)))
        return found

    def _reinterpreted(self, tensor: Tensor, dtype: Any) -> Tensor:
        """A copy, by way of whole numbers."""
        found = tensor.view(dtype).clone()  # For its shape, and for what it refuses.
        if not (self.shadows.has(tensor) and tensor.numel()):
            return found
        if 8 in (old := tensor.element_size(), dtype.itemsize):
            if np.any((true := self.shadows.measured(tensor)).radius):
                raise Undecided("the formula takes 64 bits of a value that depends on rounding")
            if is_real(tensor.dtype):
                tensor = tensor_of(true.value.astype(np.float64), tensor.device).to(tensor.dtype)
            return tensor.contiguous().view(dtype).clone()
        if old != dtype.itemsize or (is_real(tensor.dtype) and is_real(dtype)):
            whole = self._reinterpreted(tensor, WHOLE_OF_SIZE[old])
            with self:
                whole = whole if old == dtype.itemsize else regrouped(whole, dtype.itemsize)
            return self._reinterpreted(whole, dtype)
        view = torch.ops.aten.view.dtype
        self.shadows.write(found, self._derived("view", view, {"self": tensor}, [dtype])[0])
        return found

    def _copy_bits(self, target: Tensor, source: Tensor) -> None:
        copy = self._reinterpreted(source, target.dtype)
        with self:
            target.copy_(copy)

    def _takes_rounding(self, *arguments: Any) -> bool:
        """Whether a tensor among them is real, or holds whole numbers that depend on rounding."""
        return any(t.is_floating_point() or self.shadows.has(t) for t in tensors_in(arguments))

    def _number(self, tensor: Tensor) -> Any:
        found = self.shadows.for_a_decision(tensor)
        if not tensor.is_floating_point():
            if np.any(found.likely):
                raise Undecided("the formula branches on a value that depends on rounding here")
            return tensor.item()
        if np.any(found.radius):
            raise NoRule(
                "the formula takes .item() of a rounded value, whose error would be lost; keep it a tensor"
            )
        return float(found.value.item())

    def _in_place(self, op: Any, given: Sequence[Any], named: dict[str, Any]) -> Tensor:
        target = named["out"] if "out" in named else given[0]
        name = op.overloadpacket.__name__.removesuffix("_")
        if not self._takes_rounding(given, named):
            return op(*given, **named)
        if name not in self.rules and name not in DECOMPOSED:
            raise NoRule(f"the formula uses {op}, which has no rule")
        if name in ("copy", "fill", "zero"):  # Theirs would call this op again.
            _refuse_long_numbers(target, given[1:])
            arguments = arguments_of(op, given, named)
        else:
            with self:
                result = getattr(torch.ops.aten, name)(
                    *given, **{k: v for k, v in named.items() if k != "out"}
                )
            if "out" in named:
                target.resize_(result.shape)
            _refuse_long_numbers(target, result)
            name, arguments = "copy", {"src": result}
        (found,) = self._derived(name, op, arguments, [target.dtype])
        self.shadows.write(target, found)
        return target

    def _by_rule(self, op: Any, given: Sequence[Any], named: dict[str, Any]) -> Any:
        name, arguments = op.overloadpacket.__name__, arguments_of(op, given, named)
        if name in products.RULES:
            first = tensors_in(given)[0]
            every = self._derived(name, op, arguments, [arguments.get("out_dtype") or first.dtype])
            result = first.new_zeros(every[0].shape, dtype=arguments.get("out_dtype"))
        else:
            # For its shapes and dtypes, and for what it refuses.
            result = op(*norms.with_spare_statistics(name, given), **named)
            _refuse_long_numbers(result, given, named)
            every = self._derived(name, op, arguments, [t.dtype for t in tensors_in(result)])
        if not every:
            return self._by_steps(op, given, named)
        for tensor, each in zip(tensors_in(result), every, strict=False):
            if tensor.numel():
                self.shadows.write(tensor, each)
        return result

    def _derived(
        self, name: str, op: Any, arguments: Mapping[str, Any], dtypes: Sequence[Any]
    ) -> Sequence[Tracked]:
        """The rule's results, in these dtypes."""

        def on(shadows: Shadows) -> list[Tracked]:
            found = self.rules[name](call := Call(op, arguments, shadows, dtypes[0]))
            pairs = zip([found] if isinstance(found, Tracked) else found, dtypes, strict=False)
            return [_in_dtype(name, call, each, dtype) for each, dtype in pairs]

        self.course.steps += name not in _MOVES and any(
            torch.is_tensor(each) and self.shadows.has(each) for each in arguments.values()
        )
        whole = [at for at, dtype in enumerate(dtypes) if not is_real(dtype) or is_float8(dtype)]
        return self.shadows.derived(Step(name, arguments, on, whole, dtypes))

    def _by_steps(self, op: Any, given: Sequence[Any], named: dict[str, Any]) -> Any:
        name = op.overloadpacket.__name__
        if name in composites.OPS:
            with self:
                return composites.OPS[name](*given, **named)
        if not (name in DECOMPOSED or name in self.rules) or op not in decomposition_table:
            raise NoRule(
                f"the formula uses {op}, which has no rule; write that step with simpler ops"
            )
        steps = decomposition_table[op]
        if name == "_softmax_backward_data" and may_be_fused(self.shadows, given[0]):
            steps = functools.partial(softmax_gradient, self.shadows)
        with self:
            result = (inspect.unwrap(steps) if name in IN_DTYPE else steps)(*given, **named)
        for tensor in tensors_in(result):
            if (
                tensor.is_floating_point()
                and tensor.element_size() == 2
                and self.shadows.has(tensor)
            ):
                found = self.shadows.read(tensor)  # The second half of a named op's one ULP.
                self.shadows.write(
                    tensor, found if found.is_exact else rounded(found, found.p.u, found.p.u / 2)
                )
        return result
