"""Products and convolutions, with the transposes, factors and activations that were fused into them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from conformance.frontends.onnx.rules import products
from conformance.frontends.onnx.rules.microsoft.schemas import schema
from reference.numerics import Definition, Tracked, domain
from reference.numerics.definition import REQUIRED
from reference.uncatalogued import elementwise as ops

# Each with its parameters, in the order of `activation_params`: ONNX's names, and ours.
_ACTIVATIONS: dict[str, tuple[Definition, dict[str, str]]] = {
    "Relu": (reference.relu, {}),
    "Tanh": (reference.tanh, {}),
    "Sigmoid": (reference.sigmoid, {}),
    "Silu": (reference.silu, {}),
    "HardSwish": (reference.hardswish, {}),
    "Softsign": (ops.softsign, {}),
    "Softplus": (reference.softplus, {}),
    "LeakyRelu": (reference.leaky_relu, {"alpha": "negative_slope"}),
    "Elu": (reference.elu, {"alpha": "alpha"}),
    "Celu": (ops.celu, {"alpha": "alpha"}),
    "ThresholdedRelu": (ops.thresholded_relu, {"alpha": "alpha"}),
    "HardSigmoid": (ops.hard_sigmoid, {"alpha": "alpha", "beta": "beta"}),
    "Selu": (ops.selu, {"alpha": "alpha", "gamma": "scale"}),
    "Clip": (reference.clamp, {"min": "min", "max": "max"}),
}
# These are `alpha·f(beta·x)`, and were once ONNX's own.
_SCALED = {"ScaledTanh": "Tanh", "ParametricSoftplus": "Softplus"}
_PARAMETERS = dict.fromkeys(("activation_alpha", "activation_beta", "activation_gamma"))
_TRANSPOSES = dict.fromkeys(("transA", "transB", "transBatchA", "transBatchB"), 0)
_WINDOWS = {
    **dict.fromkeys(("pads", "strides", "dilations", "kernel_shape")),
    "auto_pad": "NOTSET",
    "group": 1,
}


def _activated(node: Node, found: Any, kind: str | None, given: Mapping[str, float]) -> Any:
    if not kind:
        return found
    x, names = node.evaluated(found), _parameters_of(kind)
    wanted = " and ".join(names) or "no parameter"
    domain.require(given.keys() == set(names), f"its activation {kind} takes {wanted}")
    if kind in _SCALED:
        inner = _activated(node, _scaled(node, x, given["beta"]), _SCALED[kind], {})
        return _scaled(node, node.evaluated(inner), given["alpha"])
    op, ours = _ACTIVATIONS[kind]
    attrs = {"threshold": math.inf} if kind == "Softplus" else {}
    return call(op, x, **attrs, **{ours[name]: value for name, value in given.items()})


def _parameters_of(kind: str) -> list[str]:
    domain.require(kind in _ACTIVATIONS or kind in _SCALED, f"we do not know its activation {kind}")
    return ["alpha", "beta"] if kind in _SCALED else [*_ACTIVATIONS[kind][1]]


def _named_parameters(node: Node) -> dict[str, float]:
    given = (name for name in _PARAMETERS if node.attrs[name] is not None)
    return {name.removeprefix("activation_"): node.attrs[name] for name in given}


def _scaled(node: Node, x: Tracked, by: float) -> Tracked:
    return x if by == 1 else node.step(reference.mul, x, node.constant(by))


def _operand(node: Node, at: int, name: str) -> Tracked:
    """`transBatch` takes the first axis for the rows. A vector is never transposed."""
    x: Tracked = node[at]
    if node.attrs[f"transBatch{name}"]:
        domain.require(len(x.shape) > 2, f"with transBatch{name}, {name} must have a batch axis")
        x = x.moved(lambda array: np.moveaxis(array, 0, -2))
    return x.moved(np.matrix_transpose) if node.attrs[f"trans{name}"] and x.shape[1:] else x


def _product(node: Node) -> OpCall:
    a = _scaled(node, _operand(node, 0, "A"), domain.number("alpha", node.attrs["alpha"]))
    return call(reference.matmul, a, _operand(node, 1, "B"))


_matmul = schema("A B", alpha=1.0, **_TRANSPOSES)(_product)


@schema("A B", alpha=1.0, activation=REQUIRED, **_PARAMETERS, **_TRANSPOSES)
def _matmul_activation(node: Node) -> Any:
    return _activated(node, _product(node), node.attrs["activation"], _named_parameters(node))


@schema("A B C?", alpha=1.0, beta=1.0, transA=0, transB=0, activation=None, **_PARAMETERS)
def _gemm(node: Node) -> Any:
    found = products.RULES["Gemm"](node)
    return _activated(node, found, node.attrs["activation"], _named_parameters(node))


def _convolved(node: Node, x: Tracked, weight: Tracked) -> Any:
    given = {name: node.attrs[name] for name in _WINDOWS if node.attrs[name] is not None}
    return products.RULES["Conv"](replace(node, inputs=[x, weight, node[2]], attrs=given))


@schema("X W B? Z?", activation=None, activation_params=(), **_WINDOWS)
def _conv(node: Node) -> Any:
    """Z is added before the activation."""
    found, kind = _convolved(node, node[0], node[1]), node.attrs["activation"]
    if node[3] is not None:
        found = node.evaluated(found)
        domain.has_shape("Z", node[3], found.shape)
        found = call(reference.add, found, node[3])
    names, values = _parameters_of(kind) if kind else [], node.attrs["activation_params"]
    domain.require(len(values) == len(names), f"activation_params must have {len(names)} entries")
    return _activated(node, found, kind, dict(zip(names, values, strict=True)))


@schema("X W B?", **_WINDOWS)
def _channels_last_conv(node: Node) -> Any:
    """The weight has its channels last too."""
    x, weight = (each.moved(lambda array: np.moveaxis(array, -1, 1)) for each in node.inputs[:2])
    return node.evaluated(_convolved(node, x, weight)).moved(lambda a: np.moveaxis(a, 1, -1))


RULES: dict[str, Rule] = {
    "com.microsoft.FusedMatMul": _matmul,
    "com.microsoft.TransposeMatMul": _matmul,
    "com.microsoft.FusedMatMulActivation": _matmul_activation,
    "com.microsoft.FusedGemm": _gemm,
    "com.microsoft.FusedConv": _conv,
    "com.microsoft.NhwcConv": _channels_last_conv,
}
