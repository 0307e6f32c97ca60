"""Runs the default profile on a kernel in this process, up to the first case that catches it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from benchmarks.kernel import Kernel
from conformance.backends.program import Program
from conformance.backends.registry import KERNEL_MODULE
from conformance.backends.stages import Runner
from conformance.backends.user.calling import outputs_of
from conformance.core.case import Case
from conformance.core.dtypes import INDICES
from conformance.core.outcome import Outcome
from conformance.core.variant import Variant
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.planning import items, plan
from conformance.planning.settings import Settings
from conformance.search.judged import Subject
from conformance.search.search import Search
from conformance.workers.pool import Batch, Built, Pool
from conformance.workers.running import LaidOutInputs, packed_outcome, unpacked
from reference.numerics import Array
from reports.format.results import Finding


def runner(kernel: Kernel, keywords: Mapping[str, Any]) -> Runner:
    def run(arrays: Mapping[str, Array]) -> list[Array]:
        return outputs_of(kernel.function(**arrays, **keywords))

    return run


class LocalPool(Pool):
    """Stands in for the worker processes."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self._kernel = kernel

    def build(self, program: Program) -> Built:
        return Built(program.target.backend, program.blueprint(), None, 0)

    def run(self, built: Built, batch: Batch) -> Iterator[Outcome]:
        run = runner(self._kernel, built.blueprint.keywords)
        return (unpacked(packed_outcome(run, LaidOutInputs.of(case))) for case in batch.cases)


@dataclass(frozen=True)
class Round:
    """One job of the plan. Its cases and their answers serve every kernel of the op."""

    job: plan.Job
    seed: int

    @cached_property
    def cases(self) -> list[Case]:
        return list(items.cases_of(self.job, self.seed))

    @cached_property
    def truths(self) -> list[Truth]:
        return [Truth.of(case) for case in self.cases]


@dataclass(frozen=True)
class Catch:
    """`cases` counts up to the first that fails, in plan order. `finding` is the smallest."""

    cases: int
    round: Round
    finding: Finding


def rounds(op: str, seed: int) -> list[Round]:
    settings = Settings(
        ops=(op,),
        backends=tuple(replace(KERNEL_MODULE, name="kernel", module="kernel").backends),
        seed=seed,
    )
    return [Round(job, seed) for job in plan.jobs(settings) if _has_a_plain_target(job.variant)]


def _has_a_plain_target(variant: Variant) -> bool:
    """The faulty kernels take no class probabilities or broadcast target, and would be caught for that."""
    inputs = {tensor.name: tensor for tensor in variant.inputs}
    if variant.op.name in ("cross_entropy", "cross_entropy_grad"):
        return inputs["target"].dtype in INDICES
    if variant.op.name in ("kl_div", "kl_div_grad"):
        return inputs["target"].axes == inputs["input"].axes
    return True


def first_catch(kernel: Kernel, every: list[Round], shrink_seconds: float = 3.0) -> Catch | None:
    """The job in which a case first fails is then searched as in a real run, and so shrunk."""
    pool, ledger, count = LocalPool(kernel), Ledger(), 0
    for round in every:
        variant, targets = round.job.variant, round.job.targets
        subject = Subject.of(Program(variant, targets[0]), pool, ledger)
        for truth in round.truths:
            count += 1
            if subject.judged(truth).status == "fail":
                found = (
                    Search(pool, ledger, shrink_seconds).run(variant, targets, round.cases).findings
                )
                return Catch(count, round, min(found, key=lambda finding: finding.smallest.size))
    return None
