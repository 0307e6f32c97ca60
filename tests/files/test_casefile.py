import json

import numpy as np
import pytest

from conformance.core.errors import UsageError
from conformance.files.cases import case_from, case_table, read_case
from conformance.inputs.strategies import stream
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.planning import plan
from tests.helpers import settings

TYPED = {
    "op": "bce_with_logits",
    "dtype": "float16",
    "inputs": {"input": [-17.0, "nan", "-inf"], "target": [0, 1, 0.5]},
    "attrs": {"reduction": "none"},
}


@pytest.mark.slow
@pytest.mark.parametrize("op", CATALOGUE.ops)
@pytest.mark.rotates
def test_our_case_files_keep_every_bit_and_the_layout(op):
    for variant in plan.variants(
        CATALOGUE.ops[op], settings(op=op, backend="torch", profile="quick")
    ):
        for case in stream(variant, 16, 0):
            again = case_from(json.loads(json.dumps(case_table(case), allow_nan=False)))
            assert again.digest() == case.digest()
            strides = [
                [a.strides for a in c.operands.arrays().values() if a.size > 1]
                for c in (again, case)
            ]
            assert strides[0] == strides[1]


def test_a_nan_keeps_its_payload():
    odd = np.array([0xFFC00001], np.uint32).view(np.float32)
    case = case_from(TYPED | {"dtype": "float32"}).with_inputs(input=odd, target=np.float32([0]))
    assert case_from(case_table(case)).inputs["input"].tobytes() == odd.tobytes()


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TYPED).encode("utf-8-sig"),
        json.dumps(TYPED).encode("utf-16"),
        json.dumps(TYPED).encode("utf-16-be"),
        json.dumps(TYPED, indent=2).replace("\n", "\r\n").encode(),
        json.dumps(TYPED).upper().encode(),
        json.dumps(TYPED | {"dtype": "fp16", "format": 1}).encode(),
        json.dumps(TYPED | {"dtype": "f16"}).encode(),
        json.dumps(TYPED).replace('"nan"', "NaN").replace('"-inf"', "-Infinity").encode(),
        f"```json\n// Pasted.\n{json.dumps(TYPED)[:-1]},\xa0}}\n```\n".encode(),
    ],
)
def test_a_file_as_people_save_it(content, tmp_path):
    (tmp_path / "case.json").write_bytes(content)
    assert read_case(tmp_path / "case.json").digest() == case_from(TYPED).digest()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "not valid JSON"),
        (json.dumps(TYPED)[:-1], "not valid JSON"),
        ('{"op": "neg", "dtype": "f32", "inputs": {"input": [1 2]}}', "not valid JSON"),
        ('{"op": "neg", "dtype": "f32", "inputs": {"input": [1,, 2]}}', "not valid JSON"),
        ("[1]", "expected an object"),
        ("[" * 100_000, "nested too deeply"),
        ('{"op": "nms", "op": "nms"}', "'op' is given twice"),
        (TYPED | {"format": 2}, "format 2 is newer"),
        (TYPED | {"op": "bce_with_logit"}, "Did you mean bce_with_logits"),
        (TYPED | {"dtype": "uint8"}, "unknown dtype"),
        (TYPED | {"atrs": {}}, "atrs"),
        (TYPED | {"attrs": {"reducton": "sum"}}, "Did you mean reduction"),
        (TYPED | {"attrs": {"reduction": {}}}, "reduction must be one of"),
        (TYPED | {"inputs": {"input": [1]}}, "'target' is missing"),
        (TYPED | {"inputs": {"input": [[1], []], "target": [0]}}, "inputs.input: its rows differ"),
        (TYPED | {"inputs": {"input": ["one"], "target": [0]}}, "'one' is not a number"),
        (TYPED | {"inputs": {"input": [1e9], "target": [0]}}, "too large for float16"),
        (TYPED | {"inputs": {"input": [1], "target": [2]}}, "outside the domain"),
        (TYPED | {"inputs": {"input": {"shape": [10**12], "values": 0}, "target": 0}}, "limit"),
    ],
)
def test_a_bad_file_is_named_with_its_field(content, complaint, tmp_path):
    (tmp_path / "case.json").write_text(
        content if isinstance(content, str) else json.dumps(content)
    )
    with pytest.raises(UsageError, match=f"case.json: .*{complaint}"):
        read_case(tmp_path / "case.json")


@pytest.mark.parametrize("values", ["[NaN, -Infinity, 1e3]", "[nan, -inf, 1e3]"])
def test_numbers_as_python_writes_them(values, tmp_path):
    (path := tmp_path / "case.json").write_text(
        '{"Op": "KL_div", "dtype": "F16", "attrs": {"log_target": True},'
        f' "inputs": {{"Input": {{"Values": {values}}}, "target": [0, 0, 0]}}}}'
    )
    found = read_case(path)
    assert (str(found.inputs["input"].tolist()), found.attrs["log_target"]) == (
        "[nan, -inf, 1000.0]",
        True,
    )


@pytest.mark.parametrize("depth", [65, 100_000])
def test_nesting_past_the_limit_is_refused(depth, tmp_path):
    (path := tmp_path / "case.json").write_text("[" * depth + "]" * depth)
    with pytest.raises(UsageError, match="the limit is 64 levels"):
        read_case(path)
    with pytest.raises(UsageError, match="the limit is 64 levels"):
        Ledger.load([("deep.toml", "a = " + path.read_text())])


def test_a_ledger_in_other_letter_cases_and_with_pythons_words():
    text = """
        [[Divergence]]
        ID = "mine"
        Title = "True NaN"
        component = "mine"
        kind = "Bug"
        ops = ["Relu"]
        backends = ["Mine"]
        dtypes = ["fp16"]
        symptoms = ["NaN"]
        when = [{ Is = "input_between", input = "input", Low = -Infinity, magnitude = True }]
        cause = ""
        workaround = ""
        Witness = { backend = "mine", case = { op = "relu", dtype = "f16", inputs.input = [NaN] } }
    """
    (entry,) = Ledger.load([("mine.toml", text)], divergences=False).entries
    assert (entry.title, entry.symptoms, entry.when[0]["low"]) == ("True NaN", ("nan",), -np.inf)
