"""The report in headless Chromium."""

import itertools
import re

import pytest
from msgspec.structs import replace

from reports.format.checks import Configuration, ModelCheck
from reports.format.layers import Counts, Deviation, InputSet, Inspection, LayerRow
from reports.format.results import Results
from reports.html.plots import plot
from tests.browsing import drawn, expect
from tests.reported import HOSTILE, evidence, finding, nightly_run, write_report

pytestmark = pytest.mark.slow


def test_the_first_screen_says_what_is_new_known_and_not_checked(opened):
    page = opened()
    words = ["exp: outside the bound", "1 stale", "tvm-te (not installed: apache-tvm)"]
    for card, text in zip(page.locator(".cards section").all(), words, strict=True):
        expect(card).to_contain_text(text)
        expect(card).to_be_in_viewport(ratio=1)
    assert page.evaluate("typeof Chart") == "undefined"


def choose(page, **selection):
    for key, value in selection.items():
        page.locator(f"[data-key={key}]").select_option(value)


def test_one_selection_drives_the_matrix_causes_and_tolerances_and_outlives_a_reload(opened):
    page = opened()
    squares, causes = (
        page.locator("#squares td a:visible"),
        page.locator(".cause:visible > summary b"),
    )
    expect(squares).to_have_text(["unsupported", "known 14/6", "fail 50/3"])
    expect(causes).to_have_text(["exp: outside the bound", "mine"])
    choose(page, opset="13")
    expect(squares).to_have_text(["known 14/6", "pass 30/1"])
    expect(causes).to_have_text(["mine"])
    choose(page, dtype="float32")
    page.locator("nav").get_by_text("Tolerances").click()
    page.reload()
    expect(squares).to_have_text(["pass 10/5", "pass 30/1"])
    expect(causes).to_have_count(0)
    expect(page.locator("#pairs tbody tr:visible")).to_have_count(2)
    expect(page.locator("#tolerances")).to_be_in_viewport()
    page.get_by_text("Clear").click()
    choose(page, status="fail")
    expect(squares).to_have_text(["fail 20/2"])
    expect(page.locator("#pairs tbody tr:visible")).to_have_count(1)


def test_the_plots_follow_the_selection_and_say_what_they_show(opened):
    page = opened(view="#at=op-exp&plot=float16")  # As an earlier page wrote it.
    plot, said = page.locator("[data-plot=shares]"), page.locator(".plotted")
    expect(said).to_contain_text("float16 on torch")
    assert drawn(plot)["legend"] == ["torch"]
    choose(page, dtype="float32", backend="mine", opset="18")
    shown = drawn(plot, "it.legend.join() == 'mine' && it.ticks.at(-1) == 'empty'")
    assert max(shown["heights"]) > 0
    choose(page, opset="13")
    expect(said).to_contain_text("divergences of opset 13")
    assert max(drawn(plot, "it.ticks.at(-1) != 'empty'")["heights"]) <= 0


def test_an_unsupported_square_opens_its_reason(opened):
    page = opened("theirs")
    page.locator("#squares td a.unsupported").click()
    expect(page.locator("#gaps-nms pre")).to_have_text("theirs")
    expect(page.locator("#gaps-nms pre")).to_be_in_viewport()


def test_a_cell_shows_its_programs_and_leads_to_its_causes(opened):
    page = opened(view="#op-exp")
    cells, causes = page.locator("#op-exp .grids a"), page.locator("#op-exp .causes li:visible")
    expect(cells).to_have_text(["5", "1", "1", "2"])
    expect(page.locator("#op-exp .grids a.thin")).to_have_count(2)
    expect(causes).to_have_count(2)
    cells.last.click()
    expect(causes.locator("a")).to_have_text(["New: exp: outside the bound"])
    cells.nth(2).click()
    expect(page.locator("#op-exp .none")).to_be_visible()


def test_the_matrix_is_grouped_and_searched_and_says_when_it_is_empty(opened):
    page = opened()
    rows, search = page.locator("#squares tbody tr:visible > th"), page.get_by_label("find")
    expect(rows).to_have_text(["detection", "nms", "elementwise", "exp"])
    for word in ("Detect", "nm"):
        search.fill(word)
        expect(rows).to_have_text(["detection", "nms"])
    search.fill("no such")
    expect(page.locator("section > .none:visible")).to_have_text(["The selection has none."] * 6)
    assert "q=no+such" in page.url


@pytest.mark.parametrize("width", [1400, 900])
def test_the_matrixs_header_stays_in_view(opened, width):
    page = opened(results=nightly_run(findings=0))
    page.set_viewport_size({"width": width, "height": 500})
    page.locator("#squares tbody tr").nth(25).locator("td a").first.focus()
    header = page.locator("#squares thead th").nth(1)
    expect(header).to_be_in_viewport(ratio=1)
    on_top = """(th) => {
        const { x, y } = th.getBoundingClientRect();
        return document.elementFromPoint(x + 5, y + 5) === th;
    }"""
    page.wait_for_function(on_top, arg=header.element_handle())


def test_an_opened_divergence_has_a_link_and_stays_open(opened):
    page = opened()
    for id in ("#op-nms", "#known-old-fault"):
        page.locator(f"{id} > summary").click()
    expect(page).to_have_url(re.compile("at=known-old-fault"))
    page.reload()
    expect(page.locator("#op-nms")).to_have_attribute("open", "")
    expect(page.get_by_text("to this divergence")).to_be_in_viewport()
    expect(page.get_by_text("to this divergence")).to_have_attribute("href", "#at=known-old-fault")
    page.locator("#known-old-fault .command button").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == "x = 1"


def test_the_keyboard_reaches_an_ops_plots_which_follow_the_theme(opened):
    page = opened()
    page.locator("nav").get_by_text("Matrix").press("Enter")
    expect(page.locator("#matrix")).to_be_focused()
    for key in ("Tab", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#op-exp > summary")).to_be_focused()
    expect(page.locator("[data-key=backend]")).to_have_value("torch")
    _, _, shares = (drawn(plot) for plot in reversed(page.locator("#op-exp .plot").all()))
    heights = shares["heights"]
    assert min(heights) < 0 < max(heights)
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".plotted")).to_contain_text("float16 on torch")
    expect(page.locator("#squares a[tabindex='0']")).to_have_count(1)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 26)")
    drawn(page.locator("#op-exp [data-plot=shares]"), "it.ink == '#e4e8ee'")


def test_the_labels_of_rois_in_one_place_do_not_overprint(opened):
    inputs = {"input": {"shape": [1, 1, 4, 6], "zlib": ""}, "rois": [[0, 0, 0, 1, 1]] * 9}
    shown = evidence("roi_align", inputs, {"output_size": [2, 2]})
    page = opened(results=Results(findings=(finding(op="roi_align", shown=shown),)))
    labels = [label.bounding_box() for label in page.locator(".boxes text").all()]
    assert len(labels) == 10
    for a, b in itertools.combinations(labels, 2):
        apart = (
            max(a[at] - b[at] - b[size], b[at] - a[at] - a[size])
            for at, size in (("x", "width"), ("y", "height"))
        )
        assert max(apart) > -6  # A label's box, which is 20 high, takes in its halo.


def test_an_interrupted_run_without_cells_has_a_message_in_each_list(opened):
    page = opened(results=replace(Results(), partial=True))
    expect(page.locator("h1")).to_contain_text("PARTIAL")
    expect(page.locator(".none:visible")).to_have_count(6)


def test_a_hostile_name_stays_text_in_tables_and_plots(opened):
    figure = {
        "series": [{"name": HOSTILE, "x": [1, 2], "y": [1, 2]}],
        "x": {"title": HOSTILE},
        "y": {"title": "y"},
    }
    page = opened(HOSTILE, "#op-exp", [(HOSTILE, plot(figure, HOSTILE))])
    assert drawn(page.locator("[data-plot=shares]"))["legend"] == ["torch", HOSTILE]
    expect(page.locator("#squares thead th").last).to_have_text(HOSTILE)
    expect(page.locator(".answers small").filter(has_text=HOSTILE)).to_have_count(1)
    assert drawn(page.locator("#section-1 + figure .plot"))["legend"] == [HOSTILE]
    assert page.evaluate("[window.hacked, document.getElementById('bold')]") == [None, None]


def test_the_download_is_the_folders_csv_and_a_phone_needs_no_sideways_scroll(opened, tmp_path):
    page = opened()
    with page.expect_download() as download:
        page.get_by_text("Download all as CSV").click()
    assert download.value.path().read_bytes() == (tmp_path / "tolerances.csv").read_bytes()
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_deep_models_layers_are_searched_and_their_names_stay_text(browser, tmp_path):
    rows = [LayerRow((f"node_{at}",), "Tanh", "pass", 0.1, 1e-7) for at in range(5000)]
    rows[4321] = LayerRow((HOSTILE,), "Gelu", "wrong", 80.0, 1e-3)
    rows[4400] = LayerRow(("squash",), "Tanh", "pass", inside="in the body of loop, 9 times")
    tried = InputSet(HOSTILE, "float32[8]", "wrong"), InputSet("b.npz", "float32[9]", "sound")
    found = Configuration(
        "ort",
        20,
        "float32",
        "wrong",
        layers=Counts(5000),
        wrong_layers=(Deviation((HOSTILE,), "Gelu", "value", "3 of 8 elements", "onnxruntime"),),
        inspection=Inspection({"x": "float32[8]"}, tuple(rows), tried=tried),
    )
    check = ModelCheck("deep.onnx", configurations=(found,), is_onnx=True)
    write_report(Results(check=check), tmp_path)
    page, trouble = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.goto((tmp_path / "index.html").as_uri())
    expect(page.locator("article.layer code")).to_have_text(HOSTILE)
    expect(page.locator("details td:first-child")).to_have_text([HOSTILE, "b.npz"])
    shown, search = page.locator("section.layers .tall tbody tr"), page.get_by_label("Find a layer")
    expect(shown).to_have_count(200)
    assert drawn(page.locator("[data-course=share]"))["legend"] == ["wrong", "pass"]
    search.fill("body of loop")
    expect(shown.locator("td").nth(1)).to_have_text("squash in the body of loop, 9 times")
    search.fill("node_4999")
    expect(shown).to_have_count(1)
    search.fill("no such")
    expect(page.locator("output")).to_have_text("No layer matches.")
    search.fill("")
    page.get_by_label("verdict").select_option("wrong")
    expect(shown.locator("td")).to_have_text(["4322", HOSTILE, "Gelu", "wrong", "80", "1.0e-3"])
    assert not trouble


def test_a_long_table_of_tolerances_appears_when_it_is_reached(opened):
    page = opened(results=nightly_run(findings=0))
    row = page.locator("#pairs tbody tr").first
    expect(row).to_be_hidden()
    page.locator("nav").get_by_text("Tolerances").click()
    expect(row).to_be_in_viewport()
