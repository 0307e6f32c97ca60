"""`opconform.assert_conforms`."""

import ml_dtypes
import numpy as np
import pytest

import reference
from opconform import NotJudged, assert_conforms
from tests.helpers import ROOT, opconform

X, T = np.float32([-17, 3]), np.float32([0, 1])


def test_a_right_result_passes_however_the_call_is_spelled():
    right = reference.bce_with_logits(X, T, reduction="none").astype(np.float32)
    assert_conforms("bce_with_logits", right, X, T, reduction="none")
    assert_conforms("BCE_with_logits", right, input=X, target=[0, 1], weight=None, reduction="none")
    assert_conforms("bce_with_logits", right.sum(), [-17, 3], [0, 1], reduction="sum", dtype="fp32")
    assert_conforms("neg", -X.astype(ml_dtypes.bfloat16), X.astype(ml_dtypes.bfloat16))
    assert_conforms("size", 2, X, dim=np.int64(0))


def test_a_wrong_result_is_explained():
    with pytest.raises(AssertionError) as raised:
        assert_conforms("bce_with_logits", np.float32([-0.77, np.inf]), X, T, reduction="none")
    text = str(raised.value)
    assert "value: 1 of 2 elements; at [0], got -0.769999981, expected 4.13993763e-08" in text
    assert "where input = -17, target = 0" in text
    assert "inf: 1 of 2 elements; at [1]" in text


def test_any_right_answer_of_nms_passes_and_no_other():
    boxes, scores = np.float32([[0, 0, 1, 1]] * 2), np.float32([1, 1])
    for kept in ([0], [1]):
        assert_conforms("nms", np.array(kept), boxes, scores, iou_threshold=0.5)
    with pytest.raises(AssertionError, match="selection"):
        assert_conforms("nms", np.array([0, 1]), boxes, scores, iou_threshold=0.5)


@pytest.mark.parametrize(
    ("actual", "text"),
    [(-X.astype(float), "float64 instead of"), (-X[None], "shape"), (None, "None")],
)
def test_shape_and_dtype_count(actual, text):
    with pytest.raises(AssertionError, match=text):
        assert_conforms("neg", actual, X)


@pytest.mark.parametrize(
    ("arguments", "named", "text"),
    [
        (("kldiv", X, X, T), {}, "Did you mean kl_div"),
        (("kl_div", X, X), {}, "'target' is missing"),
        (("kl_div", X, X, T), {"reduce": "sum"}, "Did you mean reduction"),
        (("kl_div", X, X, T, "sum"), {}, "attributes go by name"),
        (("kl_div", X, X, T), {"input": X}, "given twice"),
        (("kl_div", X, X, -T), {}, "target must not be negative"),
        (("neg", X, X), {"precision": "fp8"}, "unknown precision"),
        (("neg", X, [1.0]), {}, "name the dtype"),
    ],
)
def test_a_wrong_call_is_no_assertion_error(arguments, named, text):
    with pytest.raises(ValueError, match=text):
        assert_conforms(*arguments, **named)


def test_a_pass_that_says_little_is_not_judged():
    image = np.random.default_rng(0).standard_normal((1, 1, 2100, 2100)).astype(np.float32)
    with pytest.raises(NotJudged, match="too wide"):
        assert_conforms("global_avg_pool", image.mean((2, 3), keepdims=True), image)


def test_tensors_in_a_project_with_modules_named_like_ours(tmp_path):
    (tmp_path / "reference.py").write_text("MINE = 1")
    (tmp_path / "reports.py").write_text("MINE = 2")
    (tmp_path / "test_mine.py").write_text(
        "import opconform, pytest, reference, torch\n"
        "def test_it():\n"
        "    x = torch.tensor([1, -2], dtype=torch.bfloat16, requires_grad=True)\n"
        "    opconform.assert_conforms('sigmoid', x.sigmoid(), x)\n"
        "    with pytest.raises(AssertionError):\n"
        "        opconform.assert_conforms('exp', x.sigmoid(), x)\n"
        "    import reference, reports\n"
        "    assert reference.MINE + reports.MINE == 3\n"
    )
    done = opconform(cwd=tmp_path, module="pytest", env={"PYTHONPATH": str(ROOT)})
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("codes", [[300], [1j], {"a": 1}], ids=range(3))
def test_an_input_that_the_dtype_cannot_hold_is_refused(codes):
    named = {"scale": 1.0, "zero_point": 0, "dtype": "uint8"}
    with pytest.raises(ValueError, match="the input 'input' must hold"):
        assert_conforms("quantized_sigmoid", np.uint8([255]), codes, **named)


def test_an_attribute_may_be_an_array_of_no_axes():
    with pytest.raises(AssertionError, match="expected 3"):
        assert_conforms("size", 2, np.ones((2, 3)), dim=np.array(1))
