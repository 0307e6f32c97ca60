"""How grave a cause is, where an entry holds, and the replay at other opsets."""

import pytest
from msgspec.structs import replace

from conformance.backends.registry import REGISTRY
from conformance.inputs.strategies import stream
from conformance.ledger.entries import our_ledger
from conformance.ledger.sightings import scoped
from conformance.ops import CATALOGUE
from conformance.planning.replays import replayed, replays_of
from conformance.planning.scopes import in_scope, other_names
from conformance.planning.witnesses import run_witness
from conformance.search.search import Search
from reports.format import severity
from reports.format.merge import merged
from reports.format.results import Cell, Results, Scope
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


def test_within_a_level_an_op_comes_before_a_graph_and_a_small_graph_before_a_larger_one():
    cases = [{"nodes": ["y = Neg(x)"] * count} for count in (3, 1)] + [{}]
    grades = [
        severity.Severity.on(case, error) for case, error in zip(cases, (1, 0.5, 0.1), strict=True)
    ]
    assert {grade.level for grade in grades} == {"critical"}
    assert sorted(grades, key=lambda grade: grade.order) == grades[::-1]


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


def test_each_cause_is_replayed_at_the_opsets_where_it_was_not_met_and_something_ran():
    statuses = {11: "unsupported", 16: "known", 18: "known", 21: "pass"}
    cells = tuple(Cell("exp", "ort-graph", "float32", *each) for each in statuses.items())
    findings = tuple(
        finding("ort-graph", shown=evidence(file=name), entry=entry, opsets=opsets, symptom=symptom)
        for name, entry, opsets, symptom in [
            ("a", "everywhere", (16, 18), "value"),
            ("b", "everywhere", (21,), "nan"),
            ("c", "at-home", (18,), "value"),
            ("d", None, (16,), "value"),
            ("e", None, (18,), "timeout"),
        ]
    )
    found = replays_of(Results(cells=cells, findings=findings), settings(op="exp"))
    opsets = {each.finding.smallest.file: [t.opset for t in each.targets] for each in found}
    assert opsets == {"c": [16, 21], "d": [18, 21]}


@pytest.mark.slow
def test_a_known_input_is_replayed_where_its_cell_passed():
    entry = scoped(ENTRIES["ort-outside-samples-read-pixel-0"])
    shown = evidence(case=entry.case)
    results = Results(
        cells=tuple(
            Cell("roi_align", "ort-graph", "float32", opset, status, programs=1)
            for opset, status in ((16, "pass"), (18, "known"))
        ),
        findings=(
            replace(
                finding("ort-graph", op="roi_align", shown=shown),
                id=f"roi_align-ort-graph-float32-nan-{entry.entry.id}",
                entry=entry.entry.id,
            ),
        ),
    )
    chosen = settings(op="roi_align", backend="ort-graph")
    after = merged([results, *replayed(results, chosen, 2)])
    assert [(cell.opset, cell.status, cell.programs) for cell in after.cells] == [
        (16, "known", 2),
        (18, "known", 1),
    ]
    assert after.cells[0].entries == (entry.entry.id,)
    assert [(each.smallest, each.opsets) for each in after.findings] == [(shown, (16, 18))]


def test_a_witness_s_error_is_its_own_whatever_ran_before_it(pool, ledger):
    entry, search = ENTRIES["ort-quantized-softmax-floors-its-scale"], Search(pool, ledger)
    given, target = entry.witness_case(CATALOGUE), REGISTRY.backends["ort-graph"].at(18)
    alone = run_witness(entry, given, target, search).ledger[0].error
    search.run(given.variant(), [target], stream(given.variant(), 48, 0))
    assert run_witness(entry, given, target, search).ledger[0].error == alone < 0.01
