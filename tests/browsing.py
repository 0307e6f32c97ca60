"""Headless Chromium, for the tests of the pages. conftest.py offers its fixtures."""

import pytest
from playwright import sync_api as playwright

from tests.helpers import program
from tests.reported import small_run, write_report

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]

expect = playwright.expect
expect.set_options(timeout=60_000)


_DRAWN = """(plot) => {
    const chart = window.Chart?.getChart(plot.querySelector("canvas"));
    return chart && {
        legend: chart.legend.legendItems.map((item) => item.text),
        titles: ["x", "y"].map((key) => chart.scales[key].options.title.text),
        ticks: chart.scales.x.ticks.map((tick) => tick.label),
        heights: chart.data.datasets[0].data.map((point) => point.y),
        ink: chart.scales.y.options.ticks.color,
        hover: (chart.tooltip.body ?? []).flatMap((body) => body.lines).join(" "),
    };
}"""


def drawn(plot, condition="true"):
    """What a plot shows once it is in view, and a `condition` in JavaScript holds of that as `it`."""
    plot.scroll_into_view_if_needed()
    test = f"(plot) => {{ const it = ({_DRAWN})(plot); return it && ({condition}) && it; }}"
    return plot.page.wait_for_function(test, arg=plot.element_handle()).json_value()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program("chromium", "chromium-browser"), args=QUIET
        )


@pytest.fixture
def visit(browser):
    """Opens a file offline, and afterwards checks that it logged no error and fetched nothing."""
    permissions, trouble = ["clipboard-read", "clipboard-write"], []
    context = browser.new_context(offline=True, permissions=permissions)

    def open_file(path, view=""):
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto(path.as_uri() + view)
        return page

    yield open_file
    context.close()
    assert not trouble


@pytest.fixture
def opened(visit, tmp_path):
    def open_report(name="mine", view="", sections=(), results=None):
        write_report(results or small_run(name), tmp_path, sections)
        return visit(tmp_path / "index.html", view)

    return open_report
