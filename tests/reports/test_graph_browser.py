"""The report of generated graphs in headless Chromium."""

import pytest

from tests.browsing import expect
from tests.reported import HOSTILE
from tests.reports.graphs import with_findings

pytestmark = pytest.mark.slow

SPILLS = """() => [...document.querySelectorAll(".sketch text")].filter((text) => {
  const inner = text.getBBox(), outer = text.parentNode.firstChild.getBBox();
  return inner.x + inner.width > outer.width || inner.y + inner.height > outer.height;
}).map((text) => text.textContent)"""


def test_a_pass_is_drawn_before_and_after_and_foreign_names_stay_text(opened):
    page = opened(results=with_findings(HOSTILE))
    page.locator(".cards").get_by_text("by fuse_relu_clip").click()
    before, after = page.locator(".cause", has_text="fuse_relu_clip").locator(".sketch").all()
    expect(before.locator(".input")).to_have_text("x: float32[batch, 2]")
    expect(before.locator(".changed")).to_have_text("y = Relu(t)")
    expect(after.locator(".changed")).to_contain_text("</script>")
    expect(after.locator(".wrong")).to_have_text("✕ wrong: y")
    assert before.bounding_box()["y"] == after.bounding_box()["y"]
    assert page.evaluate("window.hacked") is None
    assert not page.locator("#bold").count()
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert page.evaluate(SPILLS) == []
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert before.bounding_box()["y"] < after.bounding_box()["y"]


def test_the_counts_and_causes_follow_the_selection_and_there_are_no_ops(opened):
    page = opened(results=with_findings())
    expect(page.locator("#matrix, #ops, #tolerances, .plot")).to_have_count(0)
    row, causes = page.locator("[data-on=mine] td"), page.locator(".cause:visible")
    expect(row).to_have_text(["fail", "130", "3", "0", "52"])
    page.locator("[data-key=dtype]").select_option("float16")
    expect(row).to_have_text(["fail", "30", "1", "0", "12"])
    expect(causes).to_have_count(1)
    row.locator("a").click()
    expect(page.locator("#op-graph .causes li:visible")).to_contain_text(["graph of Clip, Relu"])
    page.locator("#op-graph .grids a.pass").click()
    expect(row).to_have_text(["pass", "20", "0", "0", "7"])
    expect(causes).to_have_count(0)
