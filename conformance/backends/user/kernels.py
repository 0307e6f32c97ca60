"""A user's kernel module."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from conformance.backends.user.calling import calling, outputs_of
from conformance.backends.user.functions import signature
from conformance.backends.user.importing import imported
from conformance.core.dtypes import widened
from conformance.core.outcome import Declined, Fault
from reference.bounds import Array


def load(blueprint: Blueprint, model: None) -> Runner:
    kernel = getattr(imported(blueprint.module), blueprint.op)

    unknown = set(blueprint.later) - signature(kernel).names
    keywords = {name: value for name, value in blueprint.keywords.items() if name not in unknown}

    def call(arguments: Mapping[str, Any]) -> list[Array]:
        with calling():
            return outputs_of(kernel(**{**keywords, **arguments}))

    @functools.cache
    def knows_the_form() -> bool:
        """An older kernel may not raise on a later form, and only its own twin answer shows that."""
        later, released = copy.deepcopy(blueprint.twins or ({}, {}))
        try:
            found = call(later)
        except Fault:
            return False
        try:
            return all(map(_agree, found, call(released)))
        except (Fault, Declined):  # It takes the later form alone.
            return True

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        if lacking := unknown.intersection(arrays):
            raise Declined(f"{blueprint.op} has no parameter {', '.join(sorted(lacking))}")
        if blueprint.twins and not knows_the_form():
            raise Declined(
                f"{blueprint.op} does not take such a target: it raises, or answers otherwise "
                "than for the same target in its plain form"
            )
        return call(arrays)

    return run


def _agree(first: Array, second: Array) -> bool:
    """Loosely, since all that is asked is whether the kernel understood."""
    found, wanted = widened(first), widened(second)
    slack = 0.05 * np.abs(wanted).max(initial=0)
    return found.shape == wanted.shape and np.allclose(found, wanted, rtol=0, atol=slack)
