"""What a check says of a model that was judged as a formula, in phrases for the terminal and the page."""

import shlex
from collections.abc import Iterator

from reports.format.compilation import Compilation
from reports.format.layers import Deviation
from reports.text import layer_text
from reports.text.wording import counted, some


def cell(found: Compilation) -> str:
    """For a table of configurations."""
    if not found.graphs:
        return "eager" if found.is_eager else "not run"
    return f"{counted(found.calls, 'call')} in {counted(found.graphs, 'graph')}"


def findings(found: Compilation) -> Iterator[str]:
    if found.graphs:
        yield f"torch.compile compiled {cell(found)}."
    if found.is_eager:
        yield "Eager ran all of it."
    if found.breaks:
        yield f"The graph breaks at {some(found.breaks)}. What eager runs there is judged too."
    if found.caught is not None:
        yield f"The bound is sharp enough to reject outputs that are {100 * found.caught:g}% off."


def title(found: Deviation) -> str:
    """Of the smallest run of calls that is wrong by itself."""
    if len(found.nodes) == 1:
        return f"This call is wrong by itself: {found.kind} {layer_text.place(found)}".strip()
    return f"These {len(found.nodes):,} calls are wrong by themselves, but only together:"


def calls(found: Deviation) -> tuple[str, ...]:
    """Each with its place, unless the title has told it."""
    return found.nodes if found.nodes[1:] else ()


def replay(found: Compilation) -> str:
    return shlex.join(["python", found.script_file]) if found.script_file else ""
