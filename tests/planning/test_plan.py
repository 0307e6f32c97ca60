import itertools

import pytest

from conformance.core.opsets import HOME_OPSET
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.planning import items, plan
from tests.helpers import RELEASED_OPS, settings


@pytest.mark.parametrize("name", CATALOGUE.ops)
def test_every_pair_of_attribute_value_dtype_and_opset_is_met(name):
    op, chosen = CATALOGUE.ops[name], settings(op=name)
    jobs = plan.jobs(chosen)
    for backend in (each for each in chosen.backends if each.source.has_form(op)):
        rows = [
            {**job.variant.attrs, "dtype": job.variant.dtype, "opset": target.opset}
            for job in jobs
            for target in job.targets
            if target.backend == backend
        ]
        opsets = {row["opset"] for row in rows}
        assert (
            len(opsets) >= (3 if name in RELEASED_OPS else 2)
            if backend.has_opset
            else opsets == {None}
        )
        for space in op.spaces:
            factors = {**space.attrs, "dtype": space.dtypes or op.dtypes, "opset": opsets}
            for (a, first), (b, second) in itertools.combinations(factors.items(), 2):
                assert set(itertools.product(first, second)) <= {(row[a], row[b]) for row in rows}


def test_roi_align_is_checked_on_both_sides_of_the_half_pixel_shift():
    jobs = plan.jobs(settings(op="roi_align", backend="ort-torchscript"))
    aligned = {t.opset for job in jobs for t in job.targets if job.variant.attrs["aligned"]}
    assert {15, 16} <= aligned


def test_what_is_named_runs_in_full():
    jobs = plan.jobs(
        settings(op="kl_div", backend="ort", opset="11,19-20", dtype="bf16", profile="quick")
    )
    assert all({t.opset for t in job.targets} == {11, 19, 20} for job in jobs)
    assert len({tuple(job.variant.attrs.values()) for job in jobs}) == 4 * 2


def test_nightly_takes_every_opset_and_fresh_attributes():
    def thresholds(seed):
        chosen = settings(op="nms", backend="ort-graph", profile="nightly", seed=seed)
        jobs = plan.jobs(chosen)
        assert {t.opset for job in jobs for t in job.targets} == set(
            range(9, chosen.newest_opset + 1)
        )
        return {job.variant.attrs["iou_threshold"] for job in jobs}

    assert thresholds(1) == thresholds(1) != thresholds(2)


def test_shards_are_disjoint_complete_and_balanced():
    every = items.items_of(settings(), Ledger.load())
    shards = [items.shard(every, number, 3) for number in (1, 2, 3)]
    assert sorted(item.id for shard in shards for item in shard) == sorted({i.id for i in every})
    costs = [sum(item.cost for item in shard) for shard in shards]
    assert max(costs) < 1.05 * min(costs)


@pytest.mark.parametrize("name", CATALOGUE.ops)
def test_the_sample_meets_each_backend_and_dtype_at_each_change_of_meaning(name, ledger):
    sample, default = (
        {
            (job.variant.id, job.variant.dtype, t)
            for job in items.jobs_of(chosen, ledger)
            for t in job.targets
        }
        for chosen in (settings(op=name, profile="sample"), settings(op=name))
    )
    wanted = (None, HOME_OPSET, *CATALOGUE.ops[name].opsets)
    assert len(sample) < len(default)
    assert {(d, t) for _, d, t in default if t.opset in wanted} <= {(d, t) for _, d, t in sample}


def test_the_sample_takes_every_value_where_that_is_cheap_and_avoids_a_known_gap(ledger):
    def variants(op, backend):
        jobs = items.jobs_of(settings(op=op, backend=backend, profile="sample"), ledger)
        return [job.variant for job in jobs if job.variant.dtype == "float32"]

    reductions = {each.attrs["reduction"] for each in variants("kl_div", "ort-torchscript")}
    assert reductions == {"none", "sum", "mean", "batchmean"}
    assert len(variants("kl_div", "ort-dynamo")) == 1
    assert [each.static is not None for each in variants("interpolate", "tvm-export")] == [True]
