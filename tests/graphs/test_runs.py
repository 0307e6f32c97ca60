"""Graphs as part of the suite."""

import pytest

from conformance.core.errors import UsageError
from conformance.ledger.matching import Ledger
from conformance.planning.graph_jobs import GraphJob, graph_jobs
from conformance.planning.items import items_of
from tests.graphs.written import pass_file
from tests.helpers import opconform, settings, strict_json


def numbers(jobs, name):
    return [n for job in jobs if name in {each.name for each in job.backends} for n in job.numbers]


def test_a_number_of_graphs_is_given_to_each_backend_and_shared_out_among_shards():
    parts = [items_of(settings(graphs="700", shard=f"{k}/3"), Ledger()) for k in (1, 2, 3)]
    assert all(isinstance(job, GraphJob) for part in parts for job in part)
    for name in ("ort-graph", "tvm-graph", "onnxslim"):
        assert sorted(n for part in parts for n in numbers(part, name)) == [*range(700)]
    assert not numbers(parts[0], "ort-dynamo")


@pytest.mark.parametrize("profile", ["quick", "default", "nightly"])
def test_each_profile_has_some(profile):
    jobs = [*graph_jobs(settings(profile=profile))]
    for name in ("ort-graph", "tvm-graph", "onnxsim", "ort-dynamo", "ort-torchscript"):
        assert numbers(jobs, name)


def test_each_shard_gets_some_of_a_few_graphs(ledger):
    for shard in ("1/3", "2/3", "3/3"):
        items = items_of(settings(graphs="50", backend="ort-graph", shard=shard), ledger)
        assert any(isinstance(each, GraphJob) for each in items)


def test_no_job_is_left_with_a_few_graphs():
    longest = max(
        len(job.numbers) for job in graph_jobs(settings(graphs="9000", backend="onnxsim"))
    )
    jobs = graph_jobs(settings(graphs=str(longest * 3 + 20), backend="onnxsim"))
    assert min(len(job.numbers) for job in jobs) > longest / 2


def test_named_ops_leave_them_out():
    assert not [*graph_jobs(settings(op="relu"))]


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"graphs": "5", "op": "relu"}, "cannot go with --op"),
        ({"graphs": "0"}, "from 1 to 10 million"),
        ({"graphs": "5", "backend": "tvm-te"}, "tvm-te takes no graphs"),
        ({"op": "relu", "backend": "onnxslim"}, "onnxslim is a pass"),
    ],
)
def test_a_selection_that_cannot_be_meant_is_refused(options, told):
    with pytest.raises(UsageError, match=told):
        settings(**options)


@pytest.mark.slow
def test_a_faulty_pass_is_found_alike_by_any_number_of_processes(tmp_path):
    pass_file(tmp_path, 'if node.op_type == "Sub": node.input.reverse()')
    found = []
    for processes in ("1", "2"):
        done = opconform(
            "run", "--graphs=60", "--backend=my_pass.py", "-n", processes, cwd=tmp_path
        )
        assert done.returncode == 1, done.stdout + done.stderr
        found.append(strict_json(tmp_path / "conformance-report/results.json")["findings"])
    assert found[0] == found[1]
    assert ("graph", "Sub") in {(each["op"], *each["node_types"]) for each in found[0]}
