"""What onnxruntime's schema of a node allows. ONNX knows none of them, so nothing else has checked it."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule
from reference.numerics import Tracked, domain
from reference.numerics.definition import REQUIRED


def schema(inputs: str, /, **attributes: Any) -> Callable[[Rule], Rule]:
    """For a rule whose node has these inputs, and these attributes with their defaults.

    An input's name ends in `#` if it holds whole numbers, and then in `?` if it is optional.
    """
    names = inputs.split()

    def decorate(rule: Rule) -> Rule:
        @functools.wraps(rule)
        def checked(node: Node) -> Any:
            is_idle = all(each is None for each in node.inputs[len(names) :])
            domain.require(is_idle, f"it has more than the {len(names)} inputs that we know")
            for at, name in enumerate(names):
                _check_input(name, node[at])
            for name in sorted(node.attrs.keys() - attributes.keys()):
                raise ValueError(f"we do not know its attribute {name}")
            attrs = attributes | dict(node.attrs)
            for name, value in attrs.items():
                domain.require(value is not REQUIRED, f"it lacks the attribute {name}")
            return rule(
                replace(node, inputs=[*map(node.__getitem__, range(len(names)))], attrs=attrs)
            )

        return checked

    return decorate


def _check_input(marked: str, value: Any) -> None:
    name = marked.rstrip("#?")
    if value is None:
        domain.require(marked.endswith("?"), f"it lacks the input {name}")
    elif "#" in marked:
        is_whole = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
        domain.require(is_whole, f"{name} must hold integers")
    else:
        domain.require(isinstance(value, Tracked), f"{name} must hold reals of 16 bits or more")


def biased(node: Node, x: Tracked, bias: Tracked | None) -> Tracked:
    """With a bias along its last axis, if there is one."""
    if bias is None:
        return x
    domain.has_shape("bias", bias, x.shape[-1:])
    found: Tracked = node.step(reference.add, x, bias)
    return found
