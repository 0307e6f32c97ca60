"""The search for the smallest run of calls that is wrong."""

import itertools

import pytest

from conformance.model.compiled.narrowing import smallest_run


def searched(count, fault):
    tried = []

    def is_wrong(run):
        tried.append(run)
        return fault is not None and run.start <= fault.start and fault.stop <= run.stop

    return smallest_run(count, is_wrong), tried


@pytest.mark.parametrize("count", [1, 2, 3, 8, 21])
def test_it_finds_any_run_that_is_wrong_only_as_a_whole(count):
    for ends in itertools.combinations(range(count + 1), 2):
        assert searched(count, range(*ends))[0] == range(*ends)


@pytest.mark.parametrize("count", [0, 1, 9])
def test_it_blames_nothing_if_no_run_is_wrong(count):
    assert searched(count, None)[0] is None


def test_it_compiles_each_call_about_twice_at_most():
    for start in range(499):
        _, tried = searched(500, range(start, start + 2))
        assert len(tried) <= 20
        assert sum(map(len, tried)) <= 1010
