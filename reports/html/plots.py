"""Plots for any page: data in the HTML, which Plotly draws when it scrolls into view."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from markupsafe import Markup

LIBRARY_FILE = "opconform-plotly.js"
_SLOT = f'<script type="text/plain" id="plotly" data-file="{LIBRARY_FILE}">'
_SMALL_PAGE = 1_000_000


def plot(figure: Mapping[str, Any], label: str) -> Markup:
    """A Plotly figure, `{"data": [...], "layout": {...}}`. `label` is its caption.

    Every string in it stays text, except a `hovertemplate`. The page adds its theme, and gives
    each trace a colour, a marker and a dash by its position, or by its number `series`.
    """
    return Markup(
        '<figure><figcaption>{}</figcaption><div class="plot">'
        '<script type="application/json">{}</script></div></figure>'
    ).format(label, script_json(figure))


def script_json(value: Any) -> Markup:
    """JSON that cannot end its script element. Non-finite numbers become null."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))


def with_library(page: str) -> tuple[str, dict[str, bytes]]:
    """The page, and the files that go beside it. Only a page that is large anyway holds plotly.js."""
    library = _library() if _SLOT in page else b""
    if not library or len(page) < _SMALL_PAGE:
        return page, {LIBRARY_FILE: library} if library else {}
    inline = library.replace(b"</script", b"<\\/script").decode()
    return page.replace(_SLOT, _SLOT + inline, 1), {}


def _library() -> bytes:
    """plotly.js, as Plotly's own package bundles it. Importing that package is slow."""
    spec = importlib.util.find_spec("plotly")
    path = Path(spec.origin).parent / "package_data/plotly.min.js" if spec and spec.origin else None
    return path.read_bytes() if path and path.is_file() else b""
