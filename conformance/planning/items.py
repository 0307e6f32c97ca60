"""The items of a run: the plan's jobs and the ledger's witnesses and snippets, less those of other shards."""

import itertools
import traceback
from collections.abc import Iterator
from dataclasses import dataclass

from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.errors import BrokenLibrary, UsageError
from conformance.core.opsets import WITH_BFLOAT16
from conformance.inputs.build import formula_cases
from conformance.inputs.stretched import stretched_cases
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
from conformance.planning import plan
from conformance.planning.gaps import with_fixed_shapes, with_one_expressible, without_repeated_gaps
from conformance.planning.graph_jobs import GraphJob, GraphWitnessJob, graph_jobs, graph_witnesses
from conformance.planning.plan import Job
from conformance.planning.sampling import sampled
from conformance.planning.settings import Settings
from conformance.planning.tuning import with_tuned
from conformance.planning.witnesses import run_witness, witness_target
from conformance.planning.workarounds import SnippetJob, run_snippet, snippet_jobs
from conformance.search.search import Search
from reports.format.graphs import GRAPH_OP
from reports.format.results import Cell, Results


@dataclass(frozen=True)
class WitnessJob:
    entry: Entry
    target: Target
    cost: float = 0.3

    @property
    def id(self) -> str:
        return self.entry.name


OpItem = Job | WitnessJob | SnippetJob
Item = OpItem | GraphJob | GraphWitnessJob


def items_of(settings: Settings, ledger: Ledger) -> list[Item]:
    jobs: list[Item] = [*jobs_of(settings, ledger), *graph_jobs(settings)]
    if not jobs and settings.graphs:
        raise UsageError(
            f"this selection checks nothing: ONNX has bfloat16 from opset {WITH_BFLOAT16} on"
        )
    if not jobs and (unwritten := settings.not_written):
        lacks = "; ".join(f"{op} for {', '.join(names)}" for op, names in unwritten.items())
        raise UsageError(f"this selection checks nothing: no form is written of {lacks}")
    if not jobs:
        valid = dict.fromkeys(
            d for name in settings.ops for d in settings.catalogue.ops[name].every_dtype
        )
        raise UsageError(
            f"this selection checks nothing: no selected op takes {', '.join(settings.dtypes)}. "
            f"Choose from {', '.join(valid)}."
        )
    targets = [(entry, witness_target(entry, settings)) for entry in ledger.witnessed]
    found: list[Item] = [*jobs, *(WitnessJob(entry, t) for entry, t in targets if t)]
    found += [*graph_witnesses(settings, ledger), *snippet_jobs(settings)]
    return shard(found, *settings.shard) if settings.shard else found


def jobs_of(settings: Settings, ledger: Ledger) -> list[Job]:
    fitted = with_one_expressible(with_fixed_shapes(plan.jobs(settings), ledger), ledger)
    jobs = list(without_repeated_gaps(fitted, ledger))
    if settings.depth.is_sampled and not (settings.dtypes or settings.opsets):
        return sampled(jobs, ledger)
    return with_tuned(jobs, ledger, settings.seed) if settings.depth.tuned == "some" else jobs


def shard(every: list[Item], number: int, count: int) -> list[Item]:
    """Disjoint and complete. Each item, dearest first, goes to the shard with the least work."""
    loads, mine = [0.0] * count, set()
    for index in sorted(range(len(every)), key=lambda i: -every[i].cost):
        lightest = loads.index(min(loads))
        loads[lightest] += every[index].cost
        if lightest == number - 1:
            mine.add(index)
    return [item for index, item in enumerate(every) if index in mine]


def results_of(item: OpItem, settings: Settings, search: Search) -> Results:
    """An exception here is the suite's own fault: backends raise theirs in another process."""
    try:
        if isinstance(item, WitnessJob):
            return run_witness(
                item.entry, item.entry.witness_case(settings.catalogue), item.target, search
            )
        if isinstance(item, SnippetJob):
            return run_snippet(item, cases_of(item.job, settings.seed), search)
        return search.run(item.variant, item.targets, cases_of(item, settings.seed))
    except BrokenLibrary:
        raise
    except Exception:
        return broken(item, traceback.format_exc())


def cases_of(job: Job, seed: int) -> Iterator[Case]:
    from conformance.inputs import strategies  # Only a process that runs jobs needs hypothesis.

    if origin := job.variant.op.origin:
        return itertools.islice(
            formula_cases(origin, job.variant, seed, job.stretched), job.examples
        )
    if job.huge:
        return strategies.huge_cases(job.variant, seed)
    if job.stretched:
        return itertools.islice(stretched_cases(job.variant, seed), job.examples)
    return strategies.stream(job.variant, job.examples, seed)


def broken(item: Item, reason: str) -> Results:
    cells = []
    if isinstance(item, Job):
        op, dtype = item.variant.op.name, item.variant.dtype
        cells = [Cell(op, t.backend.name, dtype, t.opset, "error") for t in item.targets]
    if isinstance(item, GraphJob):
        cells = [Cell(GRAPH_OP, each.name, "float32", None, "error") for each in item.backends]
    return Results(cells=tuple(cells), problems=(f"{item.id}: {reason}",))
