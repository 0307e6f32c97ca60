"""A user's formula in a script. Its files are copied whole, since any line may set a constant."""

from conformance.core.op import Op, Origin
from conformance.repro.inlining import Inliner

NAME = "formula"  # The op's own name may be one that the script uses.


def definition(op: Op, origin: Origin, inliner: Inliner) -> str:
    files = "".join(f"    {path!r}: {_quoted(text)},\n" for path, text in origin.sources.items())
    found = f"*formula_in(SOURCES, {origin.module!r}, {op.name!r})"
    return "\n\n".join(
        [
            f"SOURCES = {{\n{files}}}",
            inliner.take("conformance.backends.user.forms", "formula_in", "form_of"),
            f"{NAME} = form_of({found}, {list(op.inputs)!r}, {list(origin.written)!r})",
        ]
    )


def _quoted(text: str) -> str:
    """Readable as it stands."""
    return "'''\\\n" + text.replace("\\", "\\\\").replace("'''", "\\'\\'\\'") + "\n'''"
