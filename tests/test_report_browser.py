"""The report in headless Chromium."""

import re

import pytest
from playwright import sync_api as playwright

from reports.format.checks import Configuration, ModelCheck
from reports.format.layers import Counts, Deviation, Inspection, Row
from reports.format.results import Results
from reports.html.plots import plot
from tests.helpers import program
from tests.reported import HOSTILE, small_run, write_report

pytestmark = pytest.mark.slow

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]

expect = playwright.expect
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program("chromium", "chromium-browser"), args=QUIET
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report offline, and afterwards checks that it logged no error and fetched nothing."""
    context, trouble = browser.new_context(offline=True), []

    def open_report(name="mine", view="", sections=()):
        write_report(small_run(name), tmp_path, sections)
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto((tmp_path / "index.html").as_uri() + view)
        return page

    yield open_report
    context.close()
    assert not trouble


def test_the_first_screen_says_what_is_new_known_and_not_checked(opened):
    page = opened()
    words = ["exp: outside the bound", "1 stale", "tvm-te (not installed: apache-tvm)"]
    for card, text in zip(page.locator(".cards section").all(), words, strict=True):
        expect(card).to_contain_text(text)
        expect(card).to_be_in_viewport(ratio=1)
    assert page.evaluate("typeof Plotly") == "undefined"


def test_filters_narrow_the_matrix_and_links_keep_them(opened):
    page = opened()
    squares = page.locator("#squares td a")
    expect(squares).to_have_text(["known 14", "fail 50", "unsupported"])
    page.locator("[data-key=opset]").select_option("13")
    expect(squares).to_have_text(["known 14", "pass 30"])
    page.locator("[data-key=dtype]").first.select_option("float32")
    page.locator("nav").get_by_text("Tolerances").click()
    page.reload()
    expect(squares).to_have_text(["pass 10", "pass 30"])
    expect(page.locator("#pairs tbody tr:visible")).to_have_count(2)
    expect(page.locator("#tolerances")).to_be_in_viewport()
    page.get_by_text("Clear").click()
    page.locator("[data-key=status]").select_option("fail")
    expect(squares).to_have_text(["fail 20"])


def test_the_keyboard_reaches_an_ops_plots_which_follow_the_theme(opened):
    page = opened()
    page.locator("[data-key=status]").focus()
    for key in (
        "Tab",
        "Tab",
        "Tab",
        "Enter",
    ):  # Past "Clear" and the op's name, to its first square.
        page.keyboard.press(key)
    expect(page.locator("#op-exp > summary")).to_be_focused()
    expect(page.locator("#op-exp [data-key=on]")).to_have_value("torch")
    expect(page.locator("#op-exp .js-plotly-plot")).to_have_count(3)
    expect(page.locator("#op-exp .grids td.fail")).to_have_attribute(
        "title", "fail: 20 judged, 0 excused"
    )
    heights = page.locator("[data-plot=shares]").evaluate("plot => plot.data[0].y")
    assert min(heights) < 0 < max(heights)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator("[data-plot=shares] .legendtext")).to_have_text(["torch"])
    assert "plot=float16" in page.url
    page.emulate_media(color_scheme="dark")
    for surface in ("body", "[data-plot=shares] .main-svg"):
        expect(page.locator(surface).first).to_have_css("background-color", "rgb(18, 21, 26)")


def test_a_hostile_name_stays_text_in_tables_and_plots(opened):
    figure = {"data": [{"name": HOSTILE, "y": [1, 2]}], "layout": {"showlegend": True}}
    page = opened(HOSTILE, "#op-exp", [(HOSTILE, plot(figure, HOSTILE))])
    expect(page.locator("[data-plot=shares] .legendtext")).to_have_text(["torch", HOSTILE])
    expect(page.locator("#squares thead th").last).to_have_text(HOSTILE)
    expect(page.locator(".answers small").filter(has_text=HOSTILE)).to_have_count(1)
    page.locator("#section-1").scroll_into_view_if_needed()
    expect(page.locator("#section-1 + figure .legendtext")).to_have_text(HOSTILE)
    assert page.evaluate("[window.hacked, document.getElementById('bold')]") == [None, None]


def test_the_download_is_the_folders_csv_and_a_phone_needs_no_sideways_scroll(opened, tmp_path):
    page = opened()
    with page.expect_download() as download:
        page.get_by_text("Download all as CSV").click()
    assert download.value.path().read_bytes() == (tmp_path / "tolerances.csv").read_bytes()
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_deep_models_layers_are_searched_and_their_names_stay_text(browser, tmp_path):
    rows = [Row((f"node_{at}",), "Tanh", "pass", 0.1, 1e-7) for at in range(5000)]
    rows[4321] = Row((HOSTILE,), "Gelu", "wrong", 80.0, 1e-3)
    found = Configuration(
        "ort",
        20,
        "float32",
        "wrong",
        layers=Counts(5000),
        wrong_layers=(Deviation((HOSTILE,), "Gelu", "value", "3 of 8 elements", "onnxruntime"),),
        inspection=Inspection({"x": "float32[8]"}, tuple(rows)),
    )
    check = ModelCheck("deep.onnx", configurations=(found,), is_onnx=True)
    write_report(Results(check=check), tmp_path)
    page, trouble = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.goto((tmp_path / "index.html").as_uri())
    expect(page.locator("article.layer code")).to_have_text(HOSTILE)
    shown, search = page.locator("section.layers tbody tr"), page.get_by_label("Find a layer")
    expect(shown).to_have_count(200)
    expect(page.locator("svg[data-key=share] path.wrong")).to_have_attribute("d", re.compile("^M"))
    search.fill("node_4999")
    expect(shown).to_have_count(1)
    search.fill("no such")
    expect(page.locator("output")).to_have_text("No layer matches.")
    search.fill("")
    page.get_by_label("verdict").select_option("wrong")
    expect(shown.locator("td")).to_have_text(["4322", HOSTILE, "Gelu", "wrong", "80", "1.0e-3"])
    assert not trouble
