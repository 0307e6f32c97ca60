"""The files and options that `opconform check model.onnx` takes, good and bad."""

import numpy as np
import onnx
import pytest

from conformance.core.errors import UsageError
from conformance.model.graph.reading import graph_of, read_model
from conformance.model.inputs import generated_inputs, read_inputs
from tests.small_models import checker, encoder, model

IDS = np.arange(12).reshape(2, 6)
TEXT = model(
    "(int64[batch, length] ids, int64[batch, length] mask, int32[batch, length] kinds) => (float y)",
    """flat = Reshape(ids, all) a = Gather(words, flat) wide = Cast<to = 7>(kinds) b = Gather(sorts, wide)
    y = ReduceSum<keepdims = 0>(a)""",
    all=[-1],
    words=np.ones((30, 4)),
    sorts=np.ones((3, 4)),
)


def graph(proto=TEXT):
    return graph_of(proto.SerializeToString())


def save_with_data(folder, location="weights.bin"):
    onnx.save(
        encoder(1),
        folder / "model.onnx",
        save_as_external_data=True,
        location="weights.bin",
        size_threshold=0,
    )
    proto = onnx.load(folder / "model.onnx", load_external_data=False)
    for tensor in proto.graph.initializer:
        tensor.external_data[0].value = location
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize(
    "options", [["ids=4x100"], ["batch=4", "length = 100"], ["kinds:[4, 100]"]]
)
def test_generated_ids_stay_in_their_tables_and_masks_are_0_or_1(options):
    found = generated_inputs(graph(), options, 0)
    assert {array.shape for array in found.values()} == {(4, 100)}
    assert [set(array.flat) for array in found.values()] == [set(range(30)), {0, 1}, {0, 1, 2}]
    assert found["kinds"].dtype == np.int32
    assert found["mask"][:, 0].all()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("idz=1x8", "no input or axis 'idz'. Did you mean ids"),
        ("ids=8", r"has the shape \[8\], and the model takes \[batch, length\]"),
        ("ids", "takes NAME=1x128"),
        ("ids=99999x99999", "too large"),
    ],
)
def test_a_wrong_shape_option_is_named(option, message):
    with pytest.raises(UsageError, match=message):
        generated_inputs(graph(), [option], 0)


def test_inputs_are_read_however_they_were_saved(tmp_path):
    np.savez(tmp_path / "named.npz", ids=IDS)
    np.savez_compressed(tmp_path / "unnamed.npz", np.asfortranarray(IDS).astype(">i8"))
    np.save(tmp_path / "one.npy", IDS)
    for folder, name in (("test_data_set_0", "ids"), ("set", "")):
        (tmp_path / folder).mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(IDS, name), tmp_path / folder / "input_0.pb")
    for name in ("named.npz", "unnamed.npz", "one.npy", "test_data_set_0", "set", "."):
        (found,) = read_inputs(tmp_path / name, graph(encoder(1))).values()
        assert (found.tobytes(), found.shape) == (IDS.tobytes(), IDS.shape), name


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"idz": IDS}, "no input 'idz'. Did you mean ids"),
        ({}, "lacks the input 'ids'"),
        ({"ids": IDS[0]}, r"has the shape \[6\]"),
        ({"ids": IDS * 1.0}, "is float64, and the model takes int64"),
        ({"ids": np.array([{}], object)}, "never loaded"),
    ],
)
def test_wrong_inputs_are_named(arrays, message, tmp_path):
    np.savez(tmp_path / "inputs.npz", **arrays)
    with pytest.raises(UsageError, match=message):
        read_inputs(tmp_path / "inputs.npz", graph(encoder(1)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encoder(1).SerializeToString()[:-900], "truncated"),
        (b"", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (
            model("(float x) => (float y)", "y = Add(x, z)").SerializeToString(),
            "nothing gives the tensor 'z'",
        ),
        (
            model("(float x) => (float y)", "y = Add(x, z) z = Neg(y)").SerializeToString(),
            "a cycle",
        ),
    ],
    ids=range(5),
)
def test_a_broken_model_is_named(content, message):
    with pytest.raises(UsageError, match=message):
        graph_of(content)


def test_nodes_may_be_unnamed_and_out_of_order():
    found = graph(model("(float x) => (float y)", "y = Exp(z) z = Neg(x)"))
    assert [node.name for node in found.nodes] == ["Neg_1", "Exp_0"]


def test_external_data_that_is_short_or_missing_is_named(tmp_path):
    file, data = save_with_data(tmp_path), tmp_path / "weights.bin"
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(UsageError, match=r"'weights.bin' .* is truncated"):
        read_model(file)
    data.unlink()
    with pytest.raises(UsageError, match=r"'weights.bin' .* is missing"):
        read_model(file)


@pytest.mark.parametrize("location", ["../weights.bin", "{above}/weights.bin", "link"])
def test_external_data_is_read_only_from_the_models_folder(location, tmp_path):
    (folder := tmp_path / "model").mkdir()
    file = save_with_data(folder, location.format(above=tmp_path))
    (folder / "link").symlink_to((folder / "weights.bin").rename(tmp_path / "weights.bin"))
    with pytest.raises(UsageError, match="outside the model's folder"):
        read_model(file)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["ort", "tvm"])
def test_a_model_with_external_data_is_checked(backend, command, tmp_path):
    save_with_data(tmp_path)
    status, output, found = checker(command, tmp_path)(None, "--backend", backend, ids=IDS)
    assert (status, found["layers"]["judged"]) == (0, 9), output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "ids", "message"),
    [
        ([], IDS + 50, "does not run on these inputs. At embed"),
        (["--opset", "17"], IDS, "An ONNX file has its own"),
        (["--backend", "torch"], IDS, "does not run ONNX models"),
        (["--dtype", "float64"], IDS, "can only simulate"),
        (["--shape", "ids=1x2"], IDS, "--shape is for generated inputs"),
    ],
)
def test_bad_input_exits_2(options, ids, message, command, tmp_path):
    status, output, _ = checker(command, tmp_path)(encoder(1), *options, ids=ids)
    assert (status, message in output) == (2, True), output
