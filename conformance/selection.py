"""From the words given to `--backend` to backends: ours by name, and users' modules."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from conformance import backends, modules
from conformance.errors import UsageError, folded
from conformance.program import Backend


@dataclass
class Selection:
    """`missing` gives the libraries that each backend which is left out lacks."""

    backends: dict[str, Backend] = field(default_factory=dict)
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, word: str, members: Sequence[Backend]) -> None:
        """`word` is empty where the user named nothing."""
        lacks = {member.name: tuple(backends.missing_libraries(member)) for member in members}
        if word and lacks and all(lacks.values()):
            fewest = min(lacks.values(), key=len)
            raise UsageError(
                f"the backend {word} is not installed. Install it with: pip install {' '.join(fewest)}"
            )
        for member in members:
            if lacks[member.name]:
                self.missing[member.name] = lacks[member.name]
            elif not modules.same(self.backends.setdefault(member.name, member), member):
                raise UsageError(f"two modules are named {member.name}; rename one")


def select(words: Sequence[str], named_ops: Sequence[str], import_seconds: float) -> Selection:
    families = {name: [name] for name in backends.BACKENDS} | backends.FAMILIES
    ours = {folded(name): members for name, members in families.items()}
    selection = Selection()
    if not words:
        selection.add("", list(backends.BACKENDS.values()))
    for word in dict.fromkeys(words):
        if folded(word) in ours:
            selection.add(word, [backends.BACKENDS[name] for name in ours[folded(word)]])
        else:
            members, notes = modules.backends_of(word, named_ops, import_seconds)
            selection.add(word, members)
            selection.notes += [note for note in notes if note not in selection.notes]
    if not selection.backends and selection.notes:
        raise UsageError(f"this selection checks nothing. {' '.join(selection.notes)}")
    if not selection.backends:
        raise UsageError(
            f"no backend is installed, so nothing can be checked ({', '.join(selection.missing)}). "
            "Install some with: pip install torch torchvision onnx onnxscript onnxruntime apache-tvm"
        )
    return selection
