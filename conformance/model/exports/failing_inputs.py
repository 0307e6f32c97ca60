"""Says in a phrase which generated inputs make a call go wrong."""

from dataclasses import dataclass

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.files.cases import case_table
from conformance.judging.judge import Divergence
from conformance.search.describing import detail
from conformance.search.judged import JudgedCase, Subject
from conformance.search.shrink import shrunk
from reports.text import wording

_SHRINKING_TRIALS = 200  # Counted and not timed, so that a busy machine gives the same phrase.
_LEAST = 2.0**-4  # What goes wrong at this size too does not depend on size.
_STEPS = 40
_OF_VALUES = ("value", "inaccurate", "inf", "nan")


@dataclass(frozen=True)
class FailingInputSearch:
    """One symptom with one explanation, on one program."""

    subject: Subject
    symptom: str
    entry: str | None

    def phrase(self, case: Case, span: str) -> tuple[str, float | None]:
        """With the magnitude of the main input. `span` says what values it has on the user's example."""
        variant, name = self.subject.program.variant, case.op.main_input
        left = iter(range(_SHRINKING_TRIALS, 0, -1))
        case = shrunk(case, variant, lambda cut: bool(next(left, 0) and self._shown(cut)), np.inf)
        least = self._scaled_down(case, name)
        if not (shown := self._shown(least or case)):
            return "on an input that does not fail every time", None
        extreme = _extreme(least or case, name)
        size = abs(extreme) if np.isfinite(extreme) else None
        if least is None:
            inputs = "; ".join(wording.input_lines(case_table(case), 48)[: len(case.inputs)])
            return f"at {inputs}: {detail(*shown)}", size
        return (
            f"once {name} reaches about {extreme:.3g} (your example {span}): {detail(*shown)}",
            size,
        )

    def _scaled_down(self, case: Case, name: str) -> Case | None:
        """The least multiple of the input that still shows it, if small ones do not."""
        low, high = _LEAST, abs(_extreme(case, name))
        if self.symptom not in _OF_VALUES or not low < high < np.inf:
            return None
        values = widened(case.inputs[name]) / high

        def sized(size: float) -> Case:
            return case.with_inputs(**{name: rounded(values * size, case.dtype)})

        if self._shown(sized(low)):
            return None
        # A scan, not a bisection: near its onset an error is over its bound only here and there.
        for _ in range(2):
            sizes = np.geomspace(low, high, _STEPS)
            first = next((i for i in range(1, _STEPS) if self._shown(sized(sizes[i]))), _STEPS - 1)
            low, high = sizes[first - 1], sizes[first]
        return sized(high) if self._shown(sized(high)) else case

    def _shown(self, case: Case) -> tuple[JudgedCase, Divergence] | None:
        try:
            judged = self.subject.judged(case)
        except ValueError:
            return None
        for divergence, entry in judged.parts:
            if (divergence.symptom, entry.id if entry else None) == (self.symptom, self.entry):
                return judged, divergence
        return None


def _extreme(case: Case, name: str) -> float:
    values = widened(case.inputs[name]).ravel()
    return float(values[np.argmax(np.abs(values))]) if values.size else 0.0
