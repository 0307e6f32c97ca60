from collections import Counter

import pytest

from benchmarks.graphs.out_of_reach import OUT_OF_REACH
from benchmarks.graphs.rewrites import OPTIMISERS, Reach, measure


def test_what_is_out_of_reach_counts_neither_way():
    names = ["fuse_gelu", "fuse_qkv", "eliminate_if_with_const_cond", "eliminate_deadend"]
    reach = Reach(OPTIMISERS["onnxsim"], names, Counter(fuse_gelu=3, eliminate_deadend=9))
    assert "1 reached of 2 reachable, of 4 in all" in str(reach)
    assert [line.split() for line in reach.lines()][:2] == [
        ["3", "fuse_gelu"],
        ["never", "fuse_qkv"],
    ]
    assert set(OUT_OF_REACH) == set(OPTIMISERS)


@pytest.mark.nightly
def test_generated_graphs_reach_nearly_every_rewrite():
    backends = [backend for backend in OPTIMISERS.values() if not backend.lacks]
    for reach in measure(backends, 3000, seed=0):
        assert len(reach.missed) <= len(reach.reachable) // 10, (str(reach), reach.missed)
