"""The layers page, the diff page and the plots, in headless Chromium."""

import onnx
import pytest
from msgspec.structs import replace

from conformance.files.results import read_results
from reports.format.checks import Configuration, ModelCheck
from reports.format.comparison import ModelComparison, TradeOff
from reports.format.layers import Counts, Deviation, Inspection, LayerRow
from reports.format.results import Results
from reports.html.plots import LIBRARY_FILE, plot
from reports.text import comparison_text
from tests import stored
from tests.browsing import drawn, expect
from tests.helpers import opconform
from tests.reported import evidence, finding
from tests.reports.test_combine import ERRORS, night
from tests.reports.test_pages_browser import pasted

pytestmark = pytest.mark.slow

RUNTIME = """
def load_onnx(model):
    return lambda inputs: [x * 0.5 for x in inputs.values()]
"""
PASS = """
def transform_onnx(model):
    model.graph.ClearField("node")
    return model
"""
_FIRST_POINT = """(canvas) => {
    const { x, y } = Chart.getChart(canvas).getDatasetMeta(0).data[0];
    return { x, y };
}"""


def thirteen_wrong_layers():
    rows, wrong = [], []
    for at in range(13):
        rows += [LayerRow((f"dense_{at}",), "Gemm", "pass", 0.1, 1e-7, module=f"blocks.{at}.dense")]
        rows += [LayerRow((f"gelu_{at}",), "Gelu", "wrong", 80.0 + at, 1e-3)]
        place = {"module": f"blocks.{at}.act", "effect": 1.4e-3, "id": f"layer-{at:08}"}
        wrong += [Deviation((f"gelu_{at}",), "Gelu", "value", f"{at} elements", "ort", **place)]
    wrong += [Deviation(("dense_0",), "Gemm", "nan", "a NaN", "ort")]
    found = Configuration("ort", 20, "float32", "wrong", layers=Counts(26))
    found = replace(found, wrong_layers=tuple(wrong), inspection=Inspection({}, tuple(rows)))
    return Results(check=ModelCheck("deep.onnx", configurations=(found,), is_onnx=True))


def test_the_layers_page_leads_with_charts_and_has_a_card_for_each_fault(opened, tmp_path):
    page = opened(results=thirteen_wrong_layers())
    assert not (tmp_path / LIBRARY_FILE).exists()
    plot, cards = page.locator("[data-course=share]"), page.locator("article.layer")
    expect(plot).to_be_in_viewport(ratio=1)
    assert drawn(plot)["titles"] == ["layer, in the order of execution", "error ÷ bound"]
    expect(cards).to_have_count(2)
    assert cards.first.bounding_box()["y"] > plot.bounding_box()["y"]
    expect(cards.first).to_contain_text("by 1.4e-3 of each channel's size")
    cards.first.get_by_text("12 more Gelu layers").click()
    expect(cards.first.locator(".command:visible")).to_have_count(13)

    rows, canvas = page.locator(".tall tbody tr"), plot.locator("canvas")
    for path, node in (("model.blocks[3].act", "gelu_3"), ("model.blocks[1].dense", "dense_1")):
        page.get_by_label("Find a layer").fill(path)
        expect(rows.locator("td:nth-child(2)")).to_have_text([f"{node} in {path}"])
    canvas.hover(position=canvas.evaluate(_FIRST_POINT))
    told = drawn(plot, "it.hover")["hover"]
    assert told == "wrong: #2 gelu_0 (Gelu) in model.blocks[0].act 80 times its bound"
    canvas.click(position=canvas.evaluate(_FIRST_POINT))
    expect(page.locator("tr[aria-current]")).to_contain_text("gelu_0")
    expect(page.locator("tr[aria-current]")).to_be_in_viewport()


def test_a_smallest_input_is_whole_and_names_its_failing_element(opened):
    shown = replace(evidence("exp", {"input": [0.123456] * 299 + [88.5]}, {}), at=(299,))
    page = opened(results=Results(findings=(finding(shown=shown),)))
    lines = page.locator("pre.input").first.text_content().splitlines()
    assert (lines[0], lines[1][-15:]) == ("input[299] = 88.5", "0.123456, 88.5]")


def test_a_diff_leads_with_the_newly_failing_cell_and_how_little_it_compared(
    visit, command, tmp_path
):
    unmatched = [stored.cell("fail", f"a{at}") for at in range(8)]
    gone = [stored.cell(op=f"b{at}") for at in range(91)]
    stored.stored(tmp_path / "old.json", stored.cell(), *gone)
    stored.stored(
        tmp_path / "new.json", *unmatched, stored.cell("fail"), findings=[stored.finding()]
    )
    assert command("diff", "old.json", "new.json", "--out", "d")[0] == 1
    page = visit(tmp_path / "d/diff.html")
    first = page.locator("tr:has(td)").first
    expect(first).to_contain_text("relu")
    expect(first.locator(".command")).to_be_in_viewport()
    expect(page.locator("#extent")).to_contain_text("Only 9 of 100 cells could be compared (9%)")
    expect(page.get_by_text("91 cells: not in the new run")).to_be_visible()
    expect(page.get_by_role("cell", name="relu", exact=True)).to_have_count(1)


def test_only_the_plots_in_view_are_built_and_the_library_keeps_its_licence(opened, tmp_path):
    page = opened(view="#op-exp")
    page.set_viewport_size({"width": 400, "height": 200})
    page.reload()
    drawn(page.locator("[data-plot=shares]"))
    expect(page.locator("[data-plot=ulps] canvas")).to_have_count(0)
    assert drawn(page.locator("[data-plot=ulps]"))["titles"][0] == "error in ULP"
    assert "Chart.js Contributors\n\nPermission is" in (tmp_path / LIBRARY_FILE).read_text("utf-8")


def test_the_error_over_time_is_drawn_with_its_nights(visit, command, tmp_path):
    for day in (1, 2):
        stored.stored(tmp_path / f"{day}.json", stored.cell(), run=night(day, day), errors=[ERRORS])
    assert command("report", "1.json", "2.json", "--out", "m")[0] == 0
    shown = drawn(visit(tmp_path / "m/index.html").locator("#section-1 ~ details .plot"))
    assert (shown["ticks"], len(shown["heights"])) == (["2026-01-01 02:00", "2026-01-02 02:00"], 2)


def test_a_conversions_error_is_drawn_against_what_is_kept(opened):
    curve = tuple(TradeOff(nodes=n, share=n / 4, error=0.1 / 10**n) for n in range(3))
    found = ModelComparison("a.onnx", 0.01, "over budget", kept=curve[2], curve=curve)
    page = opened(sections=[("kept", plot(comparison_text.figure(found), "kept"))])
    shown = drawn(page.locator("#section-1 + figure .plot"))
    assert shown["legend"] == ["in the order of the search", "keep_float", "the budget"]
    assert shown["heights"] == [each.error for each in curve]


@pytest.mark.nightly
def test_a_layers_command_finds_a_runtime_module_from_the_pages_folder(visit, tmp_path):
    header = '<ir_version: 9, opset_import: ["": 18]>'
    model = onnx.parser.parse_model(header + "g (float[4] x) => (float[4] y) { y = Neg(x) }")
    model.graph.node[0].name = "/last/Neg"
    onnx.save(model, tmp_path / "m.onnx")
    (tmp_path / "my rt.py").write_text(RUNTIME)
    done = opconform("check", "m.onnx", "--backend", "my rt.py", "--out", "a/b", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    page = visit(tmp_path / "a/b/index.html")
    assert read_results(tmp_path / "a/b").check.configurations[0].rows[0].module == "last"
    done = pasted(page, "opconform repro", tmp_path / "a/b")
    assert (done.returncode, "CONFIRMED" in done.stdout) == (0, True), done.stderr


@pytest.mark.nightly
def test_a_graphs_commands_find_a_pass_after_the_report_is_rendered_elsewhere(visit, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "empty.py").write_text(PASS)
    done = opconform("run", "--graphs=2", "--backend=empty", "-n0", "--out=out", cwd=project)
    assert done.returncode == 1, done.stdout + done.stderr
    assert opconform("report", "project/out", "--out", "site/x", cwd=tmp_path).returncode == 1
    page = visit(tmp_path / "site/x/index.html")
    for name, status in (("replay", 1), ("repro", 0)):
        done = pasted(page, f"opconform {name}", tmp_path / "site/x")
        assert done.returncode == status, done.stdout + done.stderr
