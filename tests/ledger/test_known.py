"""Our own ledger, on the real backends: each entry is found without help, and hides nothing else."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.outcome import Outcome
from conformance.files.cases import case_from
from conformance.inputs.strategies import stream
from conformance.judging.judge import Truth
from conformance.ledger.entries import Cure
from conformance.ledger.matching import Ledger
from conformance.planning import plan
from conformance.planning.workarounds import SnippetJob, run_snippet, snippet_jobs
from conformance.search.judged import JudgedCase, Subject
from conformance.search.search import Search
from conformance.workers.pool import Pool
from tests.helpers import each_witnessed, settings

pytestmark = pytest.mark.slow

ENTRIES = Ledger.load().witnessed


def target_of(entry):
    """An entry that no longer holds fails here, whatever the versions: say where it was fixed."""
    return REGISTRY.backends[entry.witness.backend].at(entry.witness.opset)


def jobs_for(entry, target):
    """The default profile's jobs on the witness's backend, then those that naming its dtype and opset adds.

    The most like the witness come first.
    """
    witness = entry.witness_case()

    def likeness(job):
        same = sum(job.variant.attrs[name] == value for name, value in witness.attrs.items())
        inputs = {tensor.name for tensor in job.variant.inputs} == set(witness.inputs)
        return job.variant.dtype == witness.dtype, same + inputs

    chosen = {"op": witness.op.name, "backend": target.backend.name}
    named = {"dtype": witness.dtype} | ({"opset": str(target.opset)} if target.opset else {})
    plans = (
        plan.jobs(settings(**chosen, **more)) for more in ({}, {"dtype": witness.dtype}, named)
    )
    for job in (job for jobs in plans for job in sorted(jobs, key=likeness, reverse=True)):
        covered = [t for t in job.targets if entry.covers(witness.op.name, job.variant.dtype, t)]
        if covered:
            yield replace(job, targets=[target] if target in covered else covered[:1])


# These take as many cases as a few nights give.
RARE = {"torch-channels-last-group-norm-is-one-pass", "torch-logsumexp-overflows-float16"}


@each_witnessed(ENTRIES)
@pytest.mark.rotates
def test_generated_inputs_find_it_with_the_entry_taken_away(entry, pool, ledger):
    without = replace(ledger, entries=tuple(e for e in ledger.entries if e.id != entry.id))
    search = Search(pool, without, shrink_seconds=0)
    for job in jobs_for(entry, target_of(entry)):
        cases = stream(job.variant, job.examples * (16 if entry.name in RARE else 1), 0)
        for finding in search.run(job.variant, job.targets, cases).new:
            subject = Subject.of(Program(job.variant, job.targets[0]), pool, ledger)
            judged = subject.judged(case_from(finding.smallest.case))
            if entry.id in {explained.id for _, explained in judged.parts if explained}:
                return
    # Whether such a fault shows depends on what was in memory.
    (pytest.xfail if entry.by_chance else pytest.fail)("generated inputs do not find it")


class Planted:
    """A pool whose backends have one more fault: real results are 25% high, and lists lose an end."""

    def __init__(self, pool: Pool, of_integers: bool = False):
        self._pool, self._of_integers = pool, of_integers

    def __getattr__(self, name):
        return getattr(self._pool, name)

    def run(self, built, batch):
        for outcome in self._pool.run(built, batch):
            yield replace(outcome, outputs=tuple(map(self._spoiled, outcome.outputs)))

    def run_one(self, built, case):
        return Pool.run_one(self, built, case)

    def _spoiled(self, array):
        if is_float(array.dtype):
            with np.errstate(all="ignore"):
                return rounded(widened(array) * 1.25, array.dtype.name)
        is_list = array.dtype == np.int64 and array.ndim and not self._of_integers
        return array[:-1] if is_list else array + array.dtype.type(3)


# No case runs where the model is invalid, or where every case may kill the process.
RUNNING = [
    e for e in ENTRIES if "invalid" not in e.symptoms and (e.when or "crash" not in e.symptoms)
]


@each_witnessed(RUNNING)
@pytest.mark.rotates
def test_a_fault_planted_in_its_cell_still_turns_the_run_red(entry, pool, ledger):
    search = Search(Planted(pool, entry.witness_case().op.of_integers), ledger, shrink_seconds=0)
    for job in jobs_for(entry, target_of(entry)):
        found = search.run(job.variant, job.targets, stream(job.variant, job.examples, 0))
        if any(finding.symptom in ("value", "selection") for finding in found.new):
            assert (found.cells[0].status, found.exit_status) == ("fail", 1)
            return
    pytest.fail("the entry hides a fault of another kind")


@pytest.mark.parametrize(
    "entry", [e for e in ENTRIES if e not in RUNNING], ids=lambda entry: entry.name
)
def test_an_entry_of_an_invalid_model_excuses_no_other_flaw(entry, ledger):
    given = entry.witness_case()
    scoped = ledger.scoped(Program(given.variant(), target_of(entry)))
    outcome = Outcome(fault="invalid", message="the graph has a cycle")
    assert JudgedCase.of(Truth.of(given), outcome, scoped, "invalid").status == "fail"


def test_rounding_at_the_nms_threshold_is_not_a_finding(pool):
    inputs = {"boxes": [[0, 0, 1, 5], [0, 0, 1, 1]], "scores": [2, 1]}
    case = case_from(
        {"op": "nms", "dtype": "float32", "inputs": inputs, "attrs": {"iou_threshold": 0.2}}
    )
    variant = case.variant()
    for target in (Target(REGISTRY.backends["torch"]), Target(REGISTRY.backends["ort-graph"], 18)):
        assert (
            Subject.of(Program(variant, target), pool, Ledger()).judged(Truth.of(case)).status
            == "pass"
        )


CURED = [entry for entry in ENTRIES if entry.cure]


def test_every_entry_has_a_workaround_that_is_run_or_says_that_it_has_none():
    entries = Ledger.load().entries
    assert [e.id for e in entries if not e.cure and not e.workaround.startswith("None")] == []


@each_witnessed(CURED)
@pytest.mark.rotates
def test_the_workaround_cures_the_witness(entry, pool):
    witness, cure, case = target_of(entry), entry.cure, entry.cured_case
    backend = REGISTRY.backends[cure.backend or witness.backend.name]
    variant = replace(case.variant(), snippet=cure.snippet)
    subject = Subject.of(Program(variant, backend.at(cure.opset or witness.opset)), pool, Ledger())
    judged = (subject.unoptimised() if cure.unoptimised else subject).judged(case)
    assert judged.status in ("pass", "unchecked"), (judged.outcome, judged.parts)


SNIPPETS = list(snippet_jobs(settings()))


@pytest.mark.parametrize("item", SNIPPETS, ids=[item.id for item in SNIPPETS])
@pytest.mark.rotates
def test_a_snippet_conforms_on_generated_inputs_on_every_affected_backend(item, pool, ledger):
    (entry,) = run_snippet(item, stream(item.job.variant, 96, 1), Search(pool, ledger)).ledger
    assert entry.snippet_unsound == {}
    assert entry.snippet_sound


def test_a_snippet_that_cures_nothing_is_unsound(pool, ledger):
    item = next(item for item in SNIPPETS if item.entry.id == "torchscript-bce-is-log-of-sigmoid")
    code = "from torch.nn.functional import binary_cross_entropy_with_logits as bce_with_logits"
    entry = msgspec.structs.replace(item.entry, cure=Cure(snippet=code))
    job = replace(item.job, variant=replace(item.job.variant, snippet=code))
    ledger = replace(
        ledger, entries=tuple(entry if e.id == entry.id else e for e in ledger.entries)
    )
    found = run_snippet(SnippetJob(entry, job), stream(job.variant, 96, 0), Search(pool, ledger))
    assert "ort-torchscript" in found.ledger[0].snippet_unsound
    assert found.stale
