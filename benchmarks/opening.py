"""How long a report takes to open in headless Chromium."""

import shutil
import statistics
import time
from pathlib import Path

from playwright import sync_api as playwright

_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
_DRAWN = "document.querySelectorAll('.op[open] .plot canvas').length > 0"
_TIMES = 5


def seconds_to_open(page: Path, op: str = "") -> float:
    """The median, each time with nothing cached. With an `op`, until its link shows a plot."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=_QUIET)
        return statistics.median(_opened(browser, page, op) for _ in range(_TIMES))


def _opened(browser: playwright.Browser, page: Path, op: str) -> float:
    with browser.new_context(offline=True) as context:
        tab = context.new_page()
        started = time.perf_counter()
        tab.goto(page.resolve().as_uri() + (f"#op-{op}" if op else ""))
        tab.wait_for_function(f"() => {_DRAWN if op else 'true'}")
        tab.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - started
