"""Plots for any page: data in the HTML, which Chart.js draws when it scrolls into view."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from markupsafe import Markup

# The name is released, and users' scripts copy the file by it.
LIBRARY_FILE = "opconform-plotly.js"
_LIBRARY = Path(__file__).with_name("chartjs")
_SLOT = f'<script type="text/plain" id="chartjs" data-file="{LIBRARY_FILE}">'
_SMALL_PAGE = 1_000_000


def plot(figure: Mapping[str, Any], label: str) -> Markup:
    """A figure has `series` and the axes `x` and `y`. `label` is its caption. Every string stays text.

    A series has a `name`, the lists `x` and `y`, and a `text` for each point to show on hover. It may
    have a `line` (straight, steps or plateaus), and a `size` or the `sizes` of its markers. Its
    `colour`, `marker` and `dash` follow its `number`, or else its position, unless it gives them.

    An axis has a `title`. It may say `is_log`, `is_time` or `is_whole`, and have a `range`, `ticks` as
    pairs of a value and a label, and a `suffix` for them. What lies above a figure's `limit` is tinted.
    """
    return Markup(
        '<figure><figcaption>{}</figcaption><div class="plot">'
        '<script type="application/json">{}</script></div></figure>'
    ).format(label, script_json(figure))


def script_json(value: Any) -> Markup:
    """JSON that cannot end its script element. Non-finite numbers become null."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))


def with_library(page: str, stands_alone: bool = False) -> tuple[str, dict[str, bytes]]:
    """The page, and the files that go beside it. A small page leaves the library to a file."""
    if _SLOT not in page:
        return page, {}
    if len(page) < _SMALL_PAGE and not stands_alone:
        return page, {LIBRARY_FILE: _library().encode()}
    return page.replace(_SLOT, _SLOT + _library().replace("</script", "<\\/script"), 1), {}


def _library() -> str:
    """Chart.js after its licences, which go with every copy. Its source map is not shipped."""
    licences = "\n".join(path.read_text("utf-8") for path in sorted(_LIBRARY.glob("LICENSE*")))
    code = (_LIBRARY / "chart.umd.min.js").read_text("utf-8").partition("//# sourceMappingURL")[0]
    return f"/*\n{licences}*/\n{code}"
