"""The part of the results format that says how a model fared that PyTorch itself ran as a whole."""

import msgspec

from reports.format.constraints import Amount, Count


class Compilation(msgspec.Struct, frozen=True):
    """The compiler made so many `graphs`, with so many `calls` in them, and left the code at the `breaks`
    to eager. It `is_eager` if it ran without any. Had any real output been off by the share
    `caught`, it would have failed. The `script` shows the wrong calls by themselves, and is saved as
    `script_file`.
    """

    graphs: Count = 0
    calls: Count = 0
    is_eager: bool = False
    breaks: tuple[str, ...] = ()
    caught: Amount | None = None
    script: str = ""
    script_file: str = ""
