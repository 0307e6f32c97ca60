"""Matrix products and convolutions. They are dear, so PyTorch does not run them for their shapes."""

import numpy as np

import reference
from conformance.frontends.aten.call import Call, Rule
from reference.numerics import Tracked
from reference.numerics.convolution import Geometry, convolve, convolve_transposed


def _product(call: Call, first: str, second: str) -> Tracked:
    if call[first].dtype != call[second].dtype:
        raise ValueError(
            f"the formula multiplies {call[first].dtype} by {call[second].dtype} in {call.op}"
        )
    a = _scaled(call, first, "alpha")
    return call.step(reference.matmul, a, call.operand(second))


def _scaled(call: Call, name: str, by: str) -> Tracked:
    x = call.operand(name)
    return x if call[by] in (None, 1) else call.step(reference.mul, x, call.operand(by))


def _plain(second: str) -> Rule:
    return lambda call: _product(call, "self", second)


def _with_term(first: str, second: str) -> Rule:
    def rule(call: Call) -> Tracked:
        found = _product(call, first, second)
        return (
            call.step(reference.add, found, _scaled(call, "self", "beta"))
            if call["beta"]
            else found
        )

    return rule


def _convolution(call: Call) -> Tracked:
    def each(name: str) -> list[int]:
        return np.broadcast_to(call[name], call["input"].ndim - 2).tolist()

    at = Geometry(
        each("stride"), [(side, side) for side in each("padding")], each("dilation"), call["groups"]
    )
    x, weight, bias = call.operand("input"), call.operand("weight"), call.optional("bias")
    if call["transposed"]:
        return convolve_transposed(x, weight, bias, at, each("output_padding"))
    return convolve(x, weight, bias, at)


RULES: dict[str, Rule] = {
    "mm": _plain("mat2"),
    "bmm": _plain("mat2"),
    "mv": _plain("vec"),
    "dot": _plain("tensor"),
    "addmm": _with_term("mat1", "mat2"),
    "baddbmm": _with_term("batch1", "batch2"),
    "addmv": _with_term("mat", "vec"),
    "convolution": _convolution,
}
