"""Whose fault a finding is, and on what grounds."""

from typing import Literal

import msgspec

Grounds = Literal[
    "alone", "baseline right", "baseline wrong", "no baseline", "runs elsewhere", "wrong elsewhere",
    "no peer", "invalid", "one node", "optimiser", "rewrite",
]  # fmt: skip
_SENTENCES: dict[Grounds, str] = {
    "alone": "{component}",
    "baseline right": "{component}, since eager is right",
    "baseline wrong": "{component}, since eager is wrong too",
    "no baseline": "undetermined: eager did not run",
    "runs elsewhere": "{component}, since {peers} runs the same graph correctly",
    "wrong elsewhere": "{component}, since the graph is wrong under {peers} too",
    "invalid": "{component}, since ONNX's checker refuses its model",
    "one node": "{component}, since a lone {peers} node shows it",
    "optimiser": "{component}, since the same graph is right with its optimisations off",
    "rewrite": "{component}, since the same graph is right without its {peers}",
    "no peer": "undetermined: no second runtime ran this graph",
}


class Blame(msgspec.Struct, frozen=True):
    """`component` is empty if that is undetermined. `peers` are the runtimes that gave a second
    opinion or, where there was none, the `--backend` that could; or the node that shows it alone,
    or the rewrite.
    """

    component: str
    grounds: Grounds = "alone"
    peers: tuple[str, ...] = ()

    @property
    def sentence(self) -> str:
        text = _SENTENCES[self.grounds].format(
            component=self.component, peers=" and ".join(self.peers)
        )
        hints = self.peers if self.grounds == "no peer" else ()
        return text + "".join(f"; add --backend {name} for one" for name in hints)
