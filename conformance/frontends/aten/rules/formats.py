"""Casts to float8, the bits of numbers, and the steps by which a formula finds a code."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from conformance.core.dtypes import numpy_dtype
from conformance.frontends.aten.call import Call, Rule
from conformance.frontends.aten.tensors import NoRule, dtype_of, is_float8, is_real, span_of
from reference.numerics import Tracked
from reference.uncatalogued import binning, bits, narrow_casts

# Whole numbers that these give may leave their dtype's range.
_WRAPPING = {"add", "sub", "rsub", "mul", "neg", "abs", "pow", "sum", "cumsum", "_to_copy", "copy"}
_WRAPPING |= {"bitwise_left_shift", "__lshift__", "view"}
_ONLY_STORING = {"clone", "copy", "_to_copy", "where"}


@functools.cache
def _saturates(dtype: Any) -> bool:
    """A formula means what this PyTorch does, and its releases differ for e4m3fn."""
    return bool(torch.tensor(1e30).to(dtype).float().isfinite())


def in_its_dtype(name: str, call: Call, found: Tracked, moves: bool) -> Tracked:
    """A result of 8 bits, or of whole numbers. One that only `moves` its elements has them so already."""
    operands = [call[k] for k in call.arguments if (name, k) != ("copy", "self")]
    dtypes = {each.dtype for each in operands if torch.is_tensor(each) and is_real(each.dtype)}
    if not is_float8(call.dtype):
        wraps = name in _WRAPPING and not dtypes and call.dtype.itemsize < 8
        return (
            bits.wrapped(found, span_of(call.dtype))
            if wraps and call.dtype != torch.bool
            else found
        )
    is_stored = moves or (name in _ONLY_STORING and dtypes == {call.dtype})
    if name == "view" or (is_stored and not torch.is_tensor(call["value"]) and not call["value"]):
        return found
    dtype = numpy_dtype(dtype_of(call.dtype))
    if dtype.name == "float8_e8m0fnu":
        return narrow_casts.nearest_power_of_two(found)
    return narrow_casts.nearest_code(found, dtype, _saturates(call.dtype))


def _view(call: Call) -> Tracked:
    """From whole numbers to reals of their size, or back, or to other whole numbers."""
    old, new = call["self"].dtype, call.dtype
    if is_real(old) == is_real(new):
        return call.own("self").but(p=call.p)
    convert = bits.bits_of if is_real(old) else bits.real_of
    return convert(call.own("self"), numpy_dtype(dtype_of(old)), numpy_dtype(dtype_of(new)), call.p)


def bitwise(name: str, call: Call) -> Tracked:
    span = span_of(call.dtype)
    if name == "not":
        return bits.inverted(call.operand("self"), span)
    a, b = call.operand("self"), call.operand("other")
    if call.dtype.itemsize < 8:  # A mask may be written as a negative number, or as a large one.
        a, b = bits.wrapped(a, span), bits.wrapped(b, span)
    return bits.bitwise(getattr(np, f"bitwise_{name}"), a, b, span)


def dividing(rule: Rule, part: int, floored: bool = True) -> Rule:
    """The rule, but that whole numbers divide exactly. `part` is 0 for the quotient, and 1 for the rest."""

    def exactly(call: Call) -> Tracked | Sequence[Tracked]:
        if (
            is_real(call.dtype)
            or np.any((by := call.operand("other")).radius)
            or not by.value.all()
        ):
            return rule(call)
        is_floored = floored and call["rounding_mode"] != "trunc"
        return bits.divided(call.operand("self"), by, is_floored, span_of(call.dtype))[part]

    return exactly


def _shift(direction: int, call: Call) -> Tracked:
    return bits.shifted(call.operand("self"), call.operand("other"), direction, span_of(call.dtype))


def _bucket(name: str, call: Call) -> Tracked:
    if call["sorter"] is not None:
        raise NoRule(f"the formula gives {call.op} a sorter, which has no rule")
    p = call.shadows.precision(torch.result_type(call["self"], call[name]))
    x, boundaries = call.operand("self", p), call.operand(name, p)
    return binning.bucket(call.p, x, boundaries, bool(call["right"]) or call["side"] == "right")


_LEFT, _RIGHT = (functools.partial(_shift, direction) for direction in (1, -1))
RULES: dict[str, Rule] = {
    **dict.fromkeys(("bitwise_left_shift", "__lshift__"), _LEFT),
    **dict.fromkeys(("bitwise_right_shift", "__rshift__"), _RIGHT),
    "view": _view,
    "bucketize": functools.partial(_bucket, "boundaries"),
    "searchsorted": functools.partial(_bucket, "sorted_sequence"),
    "frexp": lambda call: binning.frexp(call.shadows.precision(torch.int32), call.own("self")),
    "signbit": lambda call: binning.sign_bit(call.own("self")),
    "copysign": lambda call: binning.with_sign_of(call.operand("self"), call.operand("other")),
}
