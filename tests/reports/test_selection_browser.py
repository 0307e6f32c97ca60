"""Known divergences under the report's filters and search, in headless Chromium."""

import pytest
from msgspec.structs import replace

from reports.format.results import Cell, Known, Results, Run, Scope, Scoped
from tests.browsing import expect
from tests.reported import evidence, finding, measured, write_report

pytestmark = pytest.mark.slow

BACKENDS = ("ort-dynamo", "ort-graph", "tvm-te")


def entry(id, op, symptom="value", given=(1.0,), backends=BACKENDS[:2], opsets=(18, 20), **fields):
    case = {"op": op, "dtype": "float32", "inputs": {"input": list(given)}}
    scopes = tuple(Scope(backend, (op,), ("float32",), opsets) for backend in backends)
    known = Known(id, f"Fault {id[-2:]}", "them", "bug", "It is an answer.", "None.")
    return Scoped(known, (symptom,), case, backends[0], None, scopes, **fields)


def run(*further):
    def met(backend, given):
        shown = evidence(
            "loss", {"input": given}, expected=1, actual=2, file=f"cases/{backend}.json"
        )
        return finding(backend, op="loss", shown=shown, entry="smoothing-c3")

    return Results(
        run=Run(other_names={"interpolate": ("Resize",)}, families={"loss": "f", "exp": "f"}),
        cells=tuple(
            Cell(op, backend, "float32", 18, "pass", cases=10)
            for op in ("loss", "interpolate", "exp")
            for backend in BACKENDS
        ),
        findings=(met("ort-dynamo", [7.5]), met("ort-graph", [8.25])),
        in_scope=(
            entry("empty-a1", "exp", "exception", (), opsets=(18,)),
            entry("spread-b2", "interpolate", given=["nan"], backends=("tvm-te",)),
            entry("smoothing-c3", "loss", attributes=("label_smoothing",)),
            *further,
        ),
    )


def choose(page, key, value):
    page.locator(f"[data-key={key}]").select_option(value)


def test_entries_come_worst_first_and_show_wherever_they_hold(opened):
    page = opened(results=run())
    rows, count = page.locator(".cause:visible"), page.locator("#known .count")
    expect(rows.locator(".level")).to_have_text(["critical", "high", "medium"])
    expect(rows.locator(".subjects")).to_have_text(["loss", "interpolate", "exp"])
    expect(page.locator(".backends li").first).to_contain_text("onnxruntime runs the ONNX model")
    choose(page, "backend", "ort-*")
    expect(rows.locator(".found")).to_have_text(["2 findings", "no finding in this run"])
    choose(page, "opset", "20")
    expect(rows.locator(".found")).to_have_text(["no finding in this selection"])
    expect(count).to_have_text("1 of 3")
    expect(page.locator("#not-at-opset")).to_contain_text("did not try 3 ops at opset 20")
    rows.locator("summary").first.click()
    expect(rows.locator(".witness")).to_be_visible()
    expect(rows.locator(".exhibit")).to_be_hidden()
    choose(page, "opset", "18")
    choose(page, "backend", "ort-graph")
    choose(page, "op", "f/*")
    expect(rows.locator(".found")).to_have_text(["1 finding", "no finding in this run"])
    expect(rows.locator(".members").get_by_text("input = [8.25]")).to_be_visible()
    expect(rows.get_by_text("input = [7.5]").locator("visible=true")).to_have_count(0)
    expect(page.locator("#op-loss .totals")).to_have_text("10 cases judged · 1 cause")


def test_the_search_finds_divergences(opened):
    page = opened(results=run())
    titles = page.locator(".cause:visible > summary b")
    for words, title in {
        "label_smoothing": "c3",
        "NaN": "b2",
        "empty-a1": "a1",
        "Resize": "b2",
    }.items():
        page.get_by_label("find").fill(words)
        expect(titles).to_have_text([f"Fault {title}"])
    expect(page.locator("#squares tr[data-op]:visible th")).to_have_text(["interpolate"])


def test_a_filter_keeps_the_place_and_back_undoes_it(opened):
    many = (entry(f"many-{n:03}", "exp", backends=BACKENDS[n % 2 :][:1]) for n in range(120))
    page = opened(results=run(*many))
    row, top = page.locator("#known-many-081"), "(each) => each.getBoundingClientRect().top"
    row.evaluate("(each) => each.scrollIntoView()")
    before = row.evaluate(top)
    choose(page, "backend", "ort-graph")
    assert row.evaluate(top) == pytest.approx(before, abs=70)  # The row above it has gone.
    page.get_by_label("find").press_sequentially("c3")
    expect(page.locator("#known-smoothing-c3")).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_label("find")).to_have_value("")
    expect(page.locator("[data-key=backend]")).to_have_value("ort-graph")
    page.go_back()
    expect(page.locator("[data-key=backend]")).to_have_value("")
    assert row.evaluate(top) == pytest.approx(before, abs=2)


def test_a_cause_is_built_when_it_is_opened_and_then_follows_the_selection(opened):
    page = opened(results=run(), view="#backend=ort-graph")
    cause = page.locator("#known-smoothing-c3")
    expect(cause.locator("dl")).to_have_count(0)
    cause.locator("summary").first.click()
    expect(cause.get_by_role("button", name="copy").first).to_be_visible()
    expect(cause.get_by_text("8.25").first).to_be_visible()
    expect(cause.locator(".example", has_text="7.5")).to_be_hidden()  # That is of ort-dynamo.
    assert "backend=ort-graph" in cause.get_by_text("to this divergence").get_attribute("href")


def test_a_long_table_of_tolerances_is_built_when_it_comes_into_view(opened):
    row, above = measured("b"), (entry(f"further-{at}", "exp") for at in range(60))
    rows = tuple(replace(row, op=f"op{at}") for at in range(320))
    page = opened(results=replace(run(*above), errors=rows))
    expect(page.locator("#pairs")).to_have_count(0)
    page.locator("nav").get_by_text("Tolerances").click()
    expect(page.locator("#pairs tbody tr")).to_have_count(320)
    expect(page.locator("#tolerances ~ .none")).to_be_hidden()


def test_without_scripts_the_page_shows_everything(browser, tmp_path):
    write_report(replace(run(), errors=(measured("b"),)), tmp_path)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((tmp_path / "index.html").as_uri())
        page.locator("#known-smoothing-c3 > summary").click()
        expect(page.locator("#known-smoothing-c3 dl").first).to_be_visible()
        expect(page.locator("#pairs")).to_be_visible()
