"""What cannot fit in memory is refused before any is taken."""

import resource
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest

from conformance.core.errors import UsageError
from conformance.model.graph.reading import graph_of
from conformance.model.inputs import generated_inputs, memory, read_inputs
from tests.small_models import model

RELU = model("(float[a, b] x) => (float[a, b] y)", "y = Relu(x)")
OUTER = model("(float[a, b] x) => (float[a, a] y)", "t = Transpose(x) y = MatMul(x, t)")


def graph(proto):
    return graph_of(proto.SerializeToString())


def test_the_limit_on_the_runtime_is_named():
    with pytest.raises(UsageError, match=r"\[1024, 1024\], is too large.* --memory-limit is 0.005"):
        generated_inputs(graph(RELU), ["x=1024x1024"], 0, 0.005)
    assert generated_inputs(graph(RELU), ["x=1024x1024"], 0, 0.01)["x"].shape == (1024, 1024)


def test_a_huge_inner_tensor_is_refused_however_small_the_inputs(tmp_path):
    message = r"'y', of the shape \[1000000, 1000000\], is too large"
    with pytest.raises(UsageError, match=message):
        generated_inputs(graph(OUTER), ["x=1000000x1"], 0)
    np.save(tmp_path / "x.npy", np.ones((1_000_000, 1), np.float32))
    with pytest.raises(UsageError, match=message):
        read_inputs(tmp_path / "x.npy", graph(OUTER))


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_bytes_left", lambda: [(1 << 20, "a small machine")])
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(2 << 20))
    with pytest.raises(UsageError, match=r"too large.* a small machine leaves"):
        read_inputs(tmp_path / "x.npz", graph(RELU))


def test_an_array_that_only_claims_to_be_huge_is_truncated(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**8, 10**8)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(UsageError, match="truncated"):
        read_inputs(tmp_path / "x.npy", graph(RELU))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce the cap")
@pytest.mark.parametrize("shape", ["32768x32768", "16384x16384"])
def test_a_shape_past_a_cap_on_the_process_is_refused(shape, tmp_path):
    onnx.save(RELU, tmp_path / "model.onnx")
    done = subprocess.run(
        [sys.executable, "-m", "opconform", "check", "model.onnx", "--shape", f"x={shape}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
    )
    assert (done.returncode, "is too large" in done.stderr) == (2, True), done.stderr
