"""A user's kernel module."""

from collections.abc import Mapping

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from conformance.backends.user.calling import calling, outputs_of
from conformance.backends.user.importing import imported
from reference.bounds import Array


def load(blueprint: Blueprint, model: None) -> Runner:
    kernel = getattr(imported(blueprint.module), blueprint.op)

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        with calling():
            return outputs_of(kernel(**arrays, **blueprint.keywords))

    return run
