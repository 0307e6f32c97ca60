"""The example of a Triton kernel, in a process of its own."""

import pytest

from tests.helpers import ROOT, opconform


@pytest.mark.slow
def test_the_triton_example_passes():
    pytest.importorskip("triton")
    done = opconform("examples/test_triton.py", "-p", "no:cacheprovider", cwd=ROOT, module="pytest")
    assert "1 passed" in done.stdout, done.stdout
