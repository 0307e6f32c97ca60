"""Judges a model's calls twice: on the values that reach them, and on generated inputs."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from msgspec.structs import replace

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.core.outcome import FATAL
from conformance.core.variant import Variant
from conformance.files.cases import case_from
from conformance.inputs.strategies import stream
from conformance.model.exports.failing_inputs import FailingInputSearch
from conformance.model.exports.sites import SiteCases
from conformance.search.judged import Subject
from conformance.search.search import Search
from reports.format.checks import Problem
from reports.format.results import Finding, Results


@dataclass(frozen=True)
class SiteVerdict:
    """`problems` is None if the call could not be built on its own."""

    results: list[Results]
    problems: list[Problem] | None


@dataclass(frozen=True)
class CallJudge:
    search: Search
    examples: int
    seed: int
    _generated: dict[tuple[str, Target, bool], Results] = field(default_factory=dict)

    def judge(self, index: int, calls: SiteCases, variant: Variant, target: Target) -> SiteVerdict:
        """Raises `ValueError` if the model's values lie outside the op's domain."""
        real = self._afresh().run(variant, [target], calls.cases, foresee=False)
        cell = real.cells[0]
        if not cell.tried:
            gaps = replace(real, findings=(), cells=(cell,) if cell.gaps else ())
            return SiteVerdict([gaps], None)
        span, main = _span(calls.cases), variant.op.main_input
        problems = [
            _problem(index, "example", f, f"{f.smallest.detail} ({main} {span})")
            for f in real.findings
        ]
        if variant.op.is_layer:  # Other inputs are for `opconform run`.
            return SiteVerdict([real], problems)
        finite = all(map(_is_finite, calls.cases))
        results, key = [real], (variant.id, target, finite)
        if key not in self._generated:  # Other sites may share it.
            self._generated[key] = self._afresh().run(
                variant, [target], self._cases(variant, finite)
            )
            results.append(self._generated[key])
        for finding in self._generated[key].findings:
            phrase, onset = self._phrase(finding, Program(variant, target), span)
            problems.append(replace(_problem(index, "generated", finding, phrase), onset=onset))
        return SiteVerdict(results, problems)

    def _afresh(self) -> Search:
        """A search reuses a known finding's earlier evidence, but each call must show its own."""
        return dataclasses.replace(self.search)

    def _cases(self, variant: Variant, finite: bool) -> Iterator[Case]:
        """A model that feeds a call NaN or inf is broken already, unless its example does so too."""

        def plausible(case: Case) -> bool:
            filled = all(
                array.size or case.op.inputs[name].may_be_empty
                for name, array in case.inputs.items()
            )
            return filled and (_is_finite(case) or not finite)

        cases = filter(plausible, stream(variant, 3 * self.examples, self.seed))
        return itertools.islice(cases, self.examples)

    def _phrase(self, finding: Finding, program: Program, span: str) -> tuple[str, float | None]:
        if finding.symptom in FATAL:
            return f"on a generated input: {finding.smallest.detail}", None
        subject = Subject.of(program, self.search.pool, self.search.ledger)
        onset = FailingInputSearch(subject, finding.symptom, finding.entry)
        return onset.phrase(case_from(finding.smallest.case), span)


def _is_finite(case: Case) -> bool:
    return all(np.isfinite(widened(array)).all() for array in case.inputs.values())


def _span(cases: Sequence[Case]) -> str:
    mains = (widened(case.inputs[case.op.main_input]) for case in cases)
    numbers = [main[~np.isnan(main)] for main in mains]
    ends = [end for each in numbers if each.size for end in (each.min(), each.max())]
    return f"spans {min(ends):.3g} to {max(ends):.3g}" if ends else "holds no number"


def _problem(
    index: int, on: Literal["example", "generated"], finding: Finding, text: str
) -> Problem:
    return Problem(index, on, finding.symptom, finding.id, finding.entry, text)
