"""A user's kernel module."""

from collections.abc import Mapping

from conformance.backends.calling import calling, outputs_of
from conformance.backends.importing import imported
from conformance.backends.stages import Runner
from conformance.program import Program
from reference.precision import Array


def load(program: Program, model: None) -> Runner:
    variant = program.variant
    kernel = getattr(imported(program.target.backend.module), variant.op)

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        with calling():
            return outputs_of(kernel(**variant.arguments(arrays)))

    return run
