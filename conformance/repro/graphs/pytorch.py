"""A PyTorch program in a script, as the very text that the suite runs."""

from collections.abc import Iterator, Mapping
from typing import Any

from conformance.repro.diagnosis import Diagnosis
from conformance.repro.literals import Literals
from reference.numerics import Array


def scripts(diagnosis: Diagnosis, literals: Literals) -> Iterator[tuple[str, dict[str, Any]]]:
    """The template, with what it needs."""

    def listed(arrays: Mapping[str, Array], kind: str) -> dict[str, str]:
        return {name: literals.of(array, f"{kind}_{name}") for name, array in arrays.items()}

    trial = diagnosis.trial
    assert trial
    program, backend = trial.expectation.program, trial.backend
    dtypes = {array.dtype.name for array in trial.expectation.wiring.values.values()}
    has_example = program.example is not program.inputs
    context = {
        "program": program,
        "constants": listed(program.constants, "constant"),
        "example": listed(program.example, "example") if has_example else {},
        "dtype": max(dtypes & {"float32", "float64"}, default=trial.case.dtype),
        "exporter_template" if backend.has_opset else "route_template": "program.py.jinja",
    }
    yield "body.py.jinja", context
