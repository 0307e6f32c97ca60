"""A user's kernel module."""

from collections.abc import Mapping

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from conformance.backends.user.bands import between_bands
from conformance.backends.user.calling import calling, outputs_like, outputs_of
from conformance.backends.user.functions import taken_by
from conformance.backends.user.importing import imported
from conformance.core.layouts import laid_like
from conformance.core.outcome import Declined, Fault
from reference.numerics import Array


def load(blueprint: Blueprint, model: None) -> Runner:
    kernel = getattr(imported(blueprint.module), blueprint.op)
    keywords = taken_by(kernel, blueprint.keywords)
    inputs = {tensor.name: tensor for tensor in blueprint.inputs}
    lacking = sorted(inputs.keys() - taken_by(kernel, inputs))

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        if lacking:
            raise Declined(f"{blueprint.op} has no parameter {', '.join(lacking)}")
        # These are outputs. The case's own arrays must stay as they are, or that is a mutation.
        written = {name: laid_like(arrays[name]) for name in blueprint.written}
        with calling():
            result, breach = between_bands(
                lambda own: kernel(**keywords | own), {**arrays, **written}
            )
            if breach:
                raise Fault("mutation", breach)
            if blueprint.returned is None:
                return outputs_of(result)
            return [*outputs_like(result, blueprint.returned), *written.values()]

    return run
