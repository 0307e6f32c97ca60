"""A recurrence that a kernel takes as a tree."""

import pytest
import torch

from benchmarks.formulas.held_out_gpu.layers import chunked_scan, gated_scan
from opconform import assert_conforms

pytestmark = pytest.mark.slow


def test_a_parallel_scan_conforms_to_the_loop_and_one_that_is_slightly_off_does_not():
    torch.manual_seed(0)
    x, gate = torch.randn(2, 48, 2048)
    assert_conforms(gated_scan, chunked_scan(x, gate), x, gate)
    with pytest.raises(AssertionError):
        assert_conforms(gated_scan, chunked_scan(x, gate) * (1 + 2e-6), x, gate)
