"""The default profile catches every faulty kernel, and passes the kernels they are made from."""

import numpy as np
import pytest

from benchmarks import faulty, hunt
from benchmarks.faulty.base import ATTRIBUTE, LENGTH, SHAPE
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core.variant import Variant
from conformance.files.cases import case_from
from conformance.inputs.build import example_case
from conformance.inputs.stretched import stretched_cases
from conformance.judging.judge import Truth, judge
from conformance.ops import CATALOGUE
from conformance.planning import plan
from conformance.planning.settings import Settings
from tests.helpers import RELEASED_OPS

pytestmark = pytest.mark.slow


def likeliest_first(kernel, rounds):
    """The order of a run's jobs changes no verdict, and this one reaches a catch sooner."""
    if kernel.kind == LENGTH:
        return sorted(rounds, key=lambda round: not round.job.stretched)
    if kernel.kind in (ATTRIBUTE, SHAPE):
        return sorted(rounds, key=lambda round: not fails_on(kernel, round, [example(round)]))
    return rounds


def example(round):
    return Truth.of(example_case(round.job.variant))


def fails_on(kernel, round, truths):
    pool = hunt.LocalPool(kernel)
    built = pool.build(Program(round.job.variant, round.job.targets[0]))
    return any(
        judge(truth, pool.run_one(built, truth.case.operands)).divergences for truth in truths
    )


def test_there_are_many_faults_and_each_has_a_base():
    assert len({kernel.name for kernel in faulty.KERNELS}) == len(faulty.KERNELS) >= 80
    covered = {kernel.op for kernel in faulty.KERNELS}
    assert sorted(base.op for base in faulty.BASES) == sorted(covered)
    assert set(RELEASED_OPS) <= covered <= set(CATALOGUE.ops)


@pytest.mark.parametrize("base", faulty.BASES, ids=lambda base: base.op)
@pytest.mark.rotates
def test_each_fault_is_caught_and_shrunk_and_its_base_passes(base):
    rounds = hunt.rounds(base.op, seed=0)
    for kernel in (kernel for kernel in faulty.KERNELS if kernel.op == base.op):
        catch = hunt.first_catch(
            kernel,
            likeliest_first(kernel, rounds),
            shrink_seconds=0 if kernel.kind == LENGTH else 60,
        )
        assert catch, f"{kernel.name} escaped"
        assert kernel.kind == LENGTH or catch.finding.smallest.size <= 400, kernel.name
        # The base passes the very input that convicts the fault.
        truth = Truth.of(case_from(catch.finding.smallest.case))
        assert not fails_on(base, catch.round, [truth]), kernel.name
    for round in (round for round in rounds if "truths" in vars(round)):
        assert not fails_on(base, round, round.truths), round.job.id


def test_backends_that_build_get_no_further_job():
    for name in CATALOGUE.ops:
        settings = Settings(ops=(name,), backends=tuple(REGISTRY.backends.values()))
        both = filter(None, [CATALOGUE.ops[name], CATALOGUE.ops[name].integers])
        planned = {variant.id for op in both for variant in plan.variants(op, settings)}
        further = [job for job in plan.jobs(settings) if job.id not in planned]
        takers = {target.backend.name for job in further for target in job.targets}
        assert takers == (set() if name.endswith("_pattern") else {"torch"}), name


def test_each_axis_is_stretched_in_turn():
    variant = Variant.of(
        CATALOGUE.ops["global_avg_pool"], "float32", {}, {"input": (2, 3, 4, 5)}, {}
    )
    shapes = np.array([case.inputs["input"].shape for case in stretched_cases(variant, 0)])
    assert (shapes.max(axis=0) > 65_536).all()
    assert (shapes == 256).any(axis=0).all()


def test_the_command_reports_both_methods(capsys):
    pytest.importorskip("torch")
    from benchmarks import detection

    assert detection.main(["--op", "relu_grad", "--cases", "50"]) == 0
    ours, theirs = capsys.readouterr().out.split("torch.testing.assert_close")
    assert "escaped" not in ours
    assert "false alarms: 0 in" in ours
    assert "escaped: relu_grad: >= for >" in theirs
