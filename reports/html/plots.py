"""Plots for any page: data in the HTML, which Plotly draws when it scrolls into view."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from markupsafe import Markup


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


def library() -> Markup:
    """plotly.js, as Plotly's own package bundles it. Importing that package is slow."""
    spec = importlib.util.find_spec("plotly")
    path = Path(spec.origin).parent / "package_data/plotly.min.js" if spec and spec.origin else None
    if path is None or not path.is_file():
        return Markup()  # The page says so in the place of each plot.
    return Markup(path.read_bytes().replace(b"</script", b"<\\/script").decode())
