"""How grave a cause is, where an entry holds, and the replay at other opsets."""

import pytest

from conformance.ledger.entries import our_ledger
from conformance.ledger.sightings import scoped
from conformance.planning.scopes import in_scope, other_names
from reports.format import severity
from reports.format.results import Results, Scope
from reports.text.causes import known_causes, new_causes
from tests.helpers import settings
from tests.reported import evidence, finding

ENTRIES = {entry.id: entry for entry in our_ledger().divergence}


def found(symptom="value", given=(1.0,), actual=3.0, **fields):
    shown = evidence(
        inputs={"input": given}, expected=[2.0, 1e-9], actual=[actual, 0], bound=[1e-6] * 2
    )
    return finding(symptom=symptom, shown=shown, **fields)


@pytest.mark.parametrize(
    ("shown", "level", "words"),
    [
        (found(), "critical", "silently far off on an ordinary input"),
        (found("nan", actual="nan"), "critical", "silently far off on an ordinary input"),
        (found(given=["inf"]), "high", "silently far off on NaN or inf"),
        (found(given={"shape": [9999], "zlib": ""}), "high", "silently far off on a large input"),
        (found("crash"), "high", "fails loudly on an ordinary input"),
        (
            found("exception", {"shape": [0, 2], "values": 1}),
            "medium",
            "fails loudly on an empty input",
        ),
        # The second element is wholly lost, but within its bound.
        (found(actual=2.001), "medium", "silently a little off on an ordinary input"),
        (found(actual=2.001, given=[1e30]), "low", "silently a little off on extreme values"),
    ],
)
def test_a_finding_is_rated_by_its_evidence(shown, level, words):
    grade = severity.of_finding(shown)
    assert (grade.level, str(grade)) == (level, words)


def test_new_causes_come_worst_first():
    every = (
        found(op="a", actual=2.001),
        found("crash", op="b"),
        found(op="c"),
        found(op="d", actual=9),
    )
    assert [cause.ops[0] for cause in new_causes(Results(findings=every))] == ["d", "c", "b", "a"]


def test_a_run_can_show_an_entry_to_be_worse_than_its_witness():
    slight = scoped(ENTRIES["dynamo-smooths-float64-in-float32"])
    levels = [
        known_causes(Results(in_scope=(slight,), findings=findings))[0].level
        for findings in ((), (found(entry=slight.entry.id),))
    ]
    assert levels == ["medium", "critical"]


def test_the_list_puts_a_wrong_loss_before_an_empty_batch_and_names_the_ops(command):
    lines = command("list", "divergences", "--backend", "ort-dynamo", "--dtype", "float32")[
        1
    ].splitlines()
    rows = {id.strip(): text.strip() for id, text in zip(lines[1::3], lines[3::3], strict=True)}
    levels = [severity.LEVELS.index(text.partition(":")[0]) for text in rows.values()]
    assert levels == sorted(levels)
    assert rows["ort-small-sigmoid-spoils-bce"] == (
        "critical: silently far off on an ordinary input; in bce_with_logits"
    )
    assert rows["onnx-cross-entropy-fails-on-an-empty-batch"].startswith(
        "medium: fails loudly on an empty"
    )
    assert (
        "graphs with Add, LayerNormalization" in rows["ort-skip-layer-norm-fusion-ignores-the-axis"]
    )


def test_an_entry_is_in_scope_at_its_own_opsets_and_only_on_what_was_selected():
    chosen = settings(op="roi_align", backend="ort-torchscript", dtype="float16", opset="18")
    every = {each.entry.id: each for each in in_scope(chosen)}
    assert every["torchscript-drops-aligned-before-opset-16"].scopes == (
        Scope("ort-torchscript", ("roi_align",), ("float16",), (11, 12, 13, 14, 15)),
    )
    assert every["ort-outside-samples-read-pixel-0"].case["inputs"]["input"] == [[[["inf", 0, 0]]]]
    assert not {"onnx-spatial-scale-is-float32", "tvm-shifts-rois-before-scaling"} & set(every)


def test_an_op_has_its_names_in_pytorch_and_onnx():
    names = other_names(settings(op="bce_with_logits_grad,interpolate", backend="torch"))
    assert "binary_cross_entropy_with_logits" in names["bce_with_logits_grad"]
    assert "Resize" in names["interpolate"]
