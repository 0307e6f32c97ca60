"""A function as a pass module, which the product's own code tries and judges without a worker."""

import pkgutil
from dataclasses import dataclass
from typing import Any, cast

from benchmarks.graphs.honest import Pass
from conformance.backends.onnx.validity import objection
from conformance.backends.records import Backend, ProgramSource, Runtime
from conformance.core.graph_case import ONNX_GRAPH
from conformance.core.outcome import Outcome
from conformance.graphs.causes import Examiner
from conformance.graphs.trials import language_of
from conformance.ledger.matching import Ledger
from conformance.workers.pool import Pool

_MODULE = Runtime("pass", "", (ProgramSource(""),), transforms=True, module="pass").backends[0]


@dataclass(frozen=True)
class _Here:
    """Stands in for the pool. An exception is a mistake in the benchmark, and is no catch."""

    transform: Pass
    as_users_do: bool = False

    def attempt(self, backend: Backend, function: str, *arguments: Any) -> Any:
        if backend is not _MODULE:  # The references, which evaluate what it wrote.
            return pkgutil.resolve_name(function)(*arguments)
        found = self.transform(model := arguments[-1])
        if found != model and (flaw := objection(found)):
            return Outcome(fault="invalid", message=flaw)
        return found


def examiner_of(transform: Pass) -> Examiner:
    return Examiner(language_of(ONNX_GRAPH), _MODULE, cast(Pool, _Here(transform)), Ledger())
