"""A user's kernel module."""

from collections.abc import Mapping

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from conformance.backends.user.calling import calling, outputs_of
from conformance.backends.user.functions import signature
from conformance.backends.user.importing import imported
from conformance.core.outcome import Declined
from reference.bounds import Array


def load(blueprint: Blueprint, model: None) -> Runner:
    kernel = getattr(imported(blueprint.module), blueprint.op)

    unknown = set(blueprint.later) - signature(kernel).names
    keywords = {name: value for name, value in blueprint.keywords.items() if name not in unknown}

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        if lacking := unknown.intersection(arrays):
            raise Declined(f"{blueprint.op} has no parameter {', '.join(sorted(lacking))}")
        with calling():
            return outputs_of(kernel(**{**keywords, **arrays}))

    return run
