"""A user's kernel module."""

from collections.abc import Mapping

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from conformance.backends.user.calling import calling, outputs_like, outputs_of
from conformance.backends.user.functions import signature
from conformance.backends.user.importing import imported
from conformance.core.layouts import laid_like
from conformance.core.outcome import Declined
from reference.numerics import Array


def load(blueprint: Blueprint, model: None) -> Runner:
    kernel = getattr(imported(blueprint.module), blueprint.op)

    unknown = set(blueprint.later) - signature(kernel).names
    keywords = {name: value for name, value in blueprint.keywords.items() if name not in unknown}

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        if lacking := unknown.intersection(arrays):
            raise Declined(f"{blueprint.op} has no parameter {', '.join(sorted(lacking))}")
        # These are outputs. The case's own arrays must stay as they are, or that is a mutation.
        written = {name: laid_like(arrays[name]) for name in blueprint.written}
        with calling():
            result = kernel(**{**keywords, **arrays, **written})
            if blueprint.returned is None:
                return outputs_of(result)
            return [*outputs_like(result, blueprint.returned), *written.values()]

    return run
