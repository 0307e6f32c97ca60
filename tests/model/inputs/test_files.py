"""The kinds of value and of file that `check` reads, and what it says of those that it does not."""

import json
import pickle
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

from conformance.core.errors import UsageError
from conformance.model.graph.reading import graph_of, read_model
from conformance.model.inputs import read_inputs, taking
from tests.small_models import checker, model

X = np.arange(4, dtype=np.float32)
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, ["n"])
WITH_DEFAULT = model(
    "(float[4] x, float heat) => (float[4] y)", "[scale] y = Mul(x, heat)", heat=2.0
)
SMALL = model("(float[4] x) => (float[4] y)", "a = Mul(x, w) y = Tanh(a)", w=X / 7)
NARROW = ["int4", "uint4", "float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn", "bfloat16"]


def graph(proto=SMALL):
    return graph_of(proto.SerializeToString())


def passing_on(**types):
    ends = (
        [helper.make_value_info(n + end, each) for n, each in types.items()] for end in ("", "_")
    )
    nodes = [helper.make_node("Identity", [name], [f"{name}_"]) for name in types]
    return graph(helper.make_model(helper.make_graph(nodes, "g", *ends)))


def taking_one(dtype):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return passing_on(x=helper.make_tensor_type_proto(element, ["n"]))


def save_set(folder, *protos):
    for at, proto in enumerate(protos):
        (folder / f"input_{at}.pb").write_bytes(proto.SerializeToString())


def test_an_input_with_a_default_may_be_given_or_left_out(tmp_path):
    whole, heat = graph(WITH_DEFAULT), np.float32(3)
    np.savez(tmp_path / "named.npz", heat=heat, x=X)
    np.savez(tmp_path / "unnamed.npz", X, heat)
    save_set(tmp_path, numpy_helper.from_array(X), numpy_helper.from_array(np.array(heat)))
    for name in ("named.npz", "unnamed.npz", "."):
        inputs = read_inputs(tmp_path / name, whole)
        model = taking(whole, inputs)
        assert (inputs["heat"], [*model.inputs], model.weights) == (3, ["x", "heat"], {})
    np.savez(tmp_path / "less.npz", x=X)
    assert taking(whole, read_inputs(tmp_path / "less.npz", whole)).weight("heat") == 2


@pytest.mark.slow
def test_the_runtime_is_fed_the_value_that_replaces_a_default(command, tmp_path):
    (tmp_path / "stubborn.py").write_text(
        "def load_onnx(content):\n    return lambda inputs: [inputs['x'] * 2]\n"
    )
    check, inputs = checker(command, tmp_path), {"x": X, "heat": np.float32(3)}
    assert check(WITH_DEFAULT, **inputs)[0] == 0
    assert check(WITH_DEFAULT, "--backend", "stubborn.py", x=X)[0] == 0
    assert check(WITH_DEFAULT, "--backend", "stubborn.py", **inputs)[0] == 1


@pytest.mark.parametrize("name", NARROW)
def test_a_narrow_type_is_read_from_numpy_and_from_onnx(name, tmp_path):
    array = X.astype(getattr(ml_dtypes, name))
    np.savez(tmp_path / "x.npz", x=array)
    save_set(tmp_path, numpy_helper.from_array(array))
    for file in ("x.npz", ".", "input_0.pb"):
        x = read_inputs(tmp_path / file, taking_one(array.dtype))["x"]
        assert (x.dtype, x.astype(int).tolist()) == (array.dtype, [0, 1, 2, 3])


def test_the_type_that_numpy_cannot_read_back_has_a_remedy(tmp_path):
    array = X.astype(ml_dtypes.float8_e5m2)
    np.savez(file := tmp_path / "x.npz", x=array)
    with pytest.raises(UsageError, match=r"float8_e5m2.* array.view\('V1'\)"):
        read_inputs(file, taking_one(array.dtype))
    np.savez(file, x=array.view("V1"))
    assert (read_inputs(file, taking_one(array.dtype))["x"] == array).all()


def test_strings_become_objects_of_str(tmp_path):
    words = np.array(["cat", "né", ""])
    np.savez(tmp_path / "text.npz", x=words)
    np.savez(tmp_path / "bytes.npz", x=np.char.encode(words))
    save_set(tmp_path, numpy_helper.from_array(words.astype(object)))
    for file in ("text.npz", "bytes.npz", "."):
        x = read_inputs(tmp_path / file, taking_one(object))["x"]
        assert (x.dtype, x.tolist(), {*map(type, x)}) == (object, ["cat", "né", ""], {str})


@pytest.mark.parametrize("is_named", [False, True])
def test_sequences_optionals_and_maps_are_read_from_a_folder(is_named, tmp_path):
    optional = helper.make_optional_type_proto
    number = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    takes = passing_on(
        many=helper.make_sequence_type_proto(FLOATS),
        some=optional(helper.make_sequence_type_proto(FLOATS)),
        none=optional(FLOATS),
        table=helper.make_map_type_proto(TensorProto.STRING, number),
        plain=FLOATS,
    )
    table = onnx.MapProto(key_type=TensorProto.STRING, string_keys=[b"age"])
    table.values.CopyFrom(numpy_helper.from_list([np.array(0.5, np.float32)]))
    protos = [
        numpy_helper.from_list([X, X[:2]]),
        numpy_helper.from_optional([X]),
        numpy_helper.from_optional(None),
        table,
        numpy_helper.from_array(X),
    ]
    for proto, name in zip(protos, takes.inputs, strict=True):
        proto.name = name * is_named
    save_set(tmp_path, *(reversed(protos) if is_named else protos))
    expected = {"many": [X, X[:2]], "some": [X], "none": None, "table": {"age": 0.5}, "plain": X}
    np.testing.assert_equal(read_inputs(tmp_path, takes), expected)


def test_an_optional_may_be_left_out_of_an_archive(tmp_path):
    np.savez(tmp_path / "x.npz", x=X)
    takes = passing_on(x=FLOATS, bias=helper.make_optional_type_proto(FLOATS))
    assert read_inputs(tmp_path / "x.npz", takes)["bias"] is None


def test_a_wrong_sequence_is_named(tmp_path):
    takes = passing_on(x=helper.make_sequence_type_proto(FLOATS))
    np.savez(tmp_path / "x.npz", x=X)
    with pytest.raises(UsageError, match=r"takes a sequence\. Give it in a test_data_set"):
        read_inputs(tmp_path / "x.npz", takes)
    save_set(tmp_path, numpy_helper.from_list([X.astype(int)]))
    with pytest.raises(UsageError, match="is int64, and the model takes float32"):
        read_inputs(tmp_path, takes)


def test_a_tensor_in_a_sequence_cannot_point_at_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.tofile("other.bin")
    sequence = numpy_helper.from_list([X])
    onnx.external_data_helper.set_external_data(sequence.tensor_values[0], "other.bin")
    sequence.tensor_values[0].ClearField("raw_data")
    save_set(tmp_path, sequence)
    with pytest.raises(UsageError, match="not a whole ONNX sequence"):
        read_inputs(tmp_path, passing_on(x=helper.make_sequence_type_proto(FLOATS)))


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool", "bfloat16", "float8_e4m3fn"])
def test_safetensors_are_read(dtype, tmp_path):
    array = X.astype(dtype)
    safetensors.numpy.save_file({"x": array}, tmp_path / "x.safetensors")
    x = read_inputs(tmp_path / "x.safetensors", taking_one(dtype))["x"]
    assert (x.dtype, x.tobytes()) == (array.dtype, array.tobytes())


@pytest.mark.parametrize("name", ["x.json", "x.textproto", "x.pb"])
def test_one_onnx_tensor_is_read(name, tmp_path):
    onnx.save_tensor(numpy_helper.from_array(X), tmp_path / name)
    assert (read_inputs(tmp_path / name, graph())["x"] == X).all()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.json", json.dumps({"x": [0, 1, 2, 3]}).encode(), "other JSON is not read.*np.savez"),
        ("x.json", b"[0, 1, 2, 3]", "other JSON is not read"),
        ("x.json", b"{}", "other JSON is not read"),
        ("x.pt", pickle.dumps(X), "a PyTorch file.*safetensors.torch.save_file"),
        ("x.pkl", pickle.dumps(X), "a pickle, which is never loaded"),
        ("x.csv", b"0,1,2,3", "a table of text"),
        ("x.safetensors", safetensors.numpy.save({"x": X})[:-1], "is truncated"),
        ("x.npz", b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
    ids=range(8),
)
def test_the_format_of_other_inputs_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_inputs(tmp_path / name, graph())


def test_an_archive_of_pytorch_is_known_by_what_it_holds(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(X))
    with pytest.raises(UsageError, match="a PyTorch file"):
        read_inputs(tmp_path / "x.npz", graph())


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["m.onnxtxt", "m.textproto", "m.json"])
def test_a_text_model_is_read(name, encoding, tmp_path):
    onnx.save(SMALL, file := tmp_path / name)
    file.write_text(file.read_text(), encoding, newline="\r\n")
    found = read_model(file)
    assert [node.op_type for node in found.nodes] == ["Mul", "Tanh"]
    assert found.weight("w") == pytest.approx(X / 7)


@pytest.mark.slow
def test_a_text_model_with_external_data_runs_on_onnxruntime(command, tmp_path):
    proto = onnx.load_from_string(SMALL.SerializeToString())
    onnx.save(proto, tmp_path / "m.textproto", save_as_external_data=True, size_threshold=0)
    status, output = command("check", "m.textproto")
    assert (status, "2 nodes judged" in output) == (0, True), output


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.ort", b"\x14\0\0\0ORTM", "ORT format.*the .onnx file that it was converted from"),
        ("m.pt", b"PK\3\4", "a PyTorch file.*torch.onnx.export"),
        ("m.safetensors", safetensors.numpy.save({"w": X}), "a file of weights"),
        ("m.json", b'{"hidden_size": 8}', "in the json format.*hidden_size"),
        ("m.textproto", b"ir_version: 9\ngraph {{", "in the textproto format: 2:"),
        ("m.onnxtxt", b"<ir_version: 9>\ng (float x) => (", r"onnxtxt format: \[Parse.*line: 2"),
    ],
    ids=range(6),
)
def test_the_format_of_another_model_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message) as caught:
        read_model(tmp_path / name)
    assert "truncated" not in str(caught.value)


@pytest.mark.parametrize("name", NARROW)
def test_packed_external_data_needs_no_length(name, tmp_path):
    array = np.array([0, 1, 2, 3, 1]).astype(getattr(ml_dtypes, name))
    proto = model("() => (float[5] y)", "y = Cast<to = 1>(w)", w=array)
    (weight,) = proto.graph.initializer
    (tmp_path / "data").write_bytes(weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, "data")
    weight.ClearField("raw_data")
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    assert read_model(tmp_path / "m.onnx").weight("w").astype(int).tolist() == [0, 1, 2, 3, 1]
