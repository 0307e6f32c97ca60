"""A ledger to start from, for findings that the user means to accept."""

import glob
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, replace

from reports.format.acceptance import LayerEntry, entry_for, with_room
from reports.format.checks import ModelCheck
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import Finding
from reports.text.causes import readable
from reports.text.graph_draft import graph_entry, is_of_any_nodes
from reports.text.toml import assignments, flat, inline

_PREFACE = """\
# With this file as --ledger, the run that wrote it has no new finding.
# Copy it to your project, and narrow each entry: as it stands, it will hide the next bug."""
_OF_LAYERS = """\
# With this file as --ledger, these layers no longer make the model wrong. Another wrong layer still does,
# and so does one of these with another symptom or a larger error. Copy it to your project.
# Without its `models` line, an entry also holds after the weights or the other nodes have changed."""
_LIMITS = ("error", "largest", "outputs")


def draft_ledger(findings: Sequence[Finding]) -> str:
    """An entry for each op, backend and symptom, and one for each finding in graphs."""
    plainest = sorted(findings, key=lambda f: (f.smallest.size, f.dtype != "float32", f.id))
    groups = grouped(((f.op, f.backend, f.symptom, f.id * (f.op == GRAPH_OP)), f) for f in plainest)
    # The broadest come last, or they would take the witnesses of the others.
    order = sorted(groups, key=lambda place: (is_of_any_nodes(groups[place][0]), place))
    return "\n\n".join([_PREFACE, *(_entry(groups[place]) for place in order)]) + "\n"


def draft_of_layers(check: ModelCheck) -> str:
    """An entry for each wrong layer, backend and symptom. It is empty if none can be accepted."""
    seen = (entry_for(c, layer) for c in check.configurations for layer in c.wrong_layers)
    groups = grouped(((e.backend, e.nodes, e.kind, e.symptom), e) for e in seen if e)
    return "\n\n".join([_OF_LAYERS, *map(_layer_entry, groups.values())]) + "\n" if groups else ""


def _layer_entry(seen: Sequence[LayerEntry]) -> str:
    limits = {name: with_room(max(getattr(each, name) for each in seen)) for name in _LIMITS}
    models = tuple(dict.fromkeys(model for each in seen for model in each.models))
    entry = replace(seen[0], models=models, **{k: float(f"{v:.2g}") for k, v in limits.items()})
    digest = hashlib.sha256(repr(entry).encode(errors="replace")).hexdigest()[:4]
    kind = re.sub(r"\W+", "-", entry.kind.lower())[:40]
    entry = replace(entry, id=f"{entry.backend}-{kind}-{digest}", cause="Not yet known.")
    fields = {name: value for name, value in asdict(entry).items() if value != 0}
    return "\n".join(
        ["[[layer]]", *(f"{name} = {_exactly(value)}" for name, value in fields.items())]
    )


def _exactly(value: Any) -> str:
    """A node's name must come back as it is, whatever it holds."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _entry(findings: Sequence[Finding]) -> str:
    """The first finding is the witness. The id has a digest, so that two drafts load together."""
    first, evidence = findings[0], readable(findings[0].smallest)
    opsets = sorted({opset for finding in findings for opset in finding.opsets})
    stages = sorted({stage for finding in findings for stage in finding.stages} - {"invalid"})
    flags = dict(option.partition("=")[::2] for option in first.options)
    provider, device, precision = map(flags.get, ("--provider", "--device", "--precision"))
    ids = sorted(finding.id for finding in findings)
    scope = repr([ids, opsets, stages, *filter(None, [provider, device, precision])])
    digest = hashlib.sha256(scope.encode(errors="replace")).hexdigest()[:4]
    fields: dict[str, Any] = {
        "id": f"{first.backend}-{first.op}-{first.symptom}-{digest}",
        "title": evidence.detail[:120],
        "component": first.backend,
        "kind": "bug",
        "ops": [first.op],
        "backends": [glob.escape(first.backend)],
        "providers": [glob.escape(provider)] if provider else None,
        "devices": [device] if device else None,
        "precision": precision,
        "symptoms": [first.symptom],
        "cause": "Not yet known.",
        "workaround": "None yet.",
    }
    if first.op == GRAPH_OP:
        return graph_entry(first, fields | {"id": f"{first.id.removeprefix('graph-')}-{digest}"})
    fields |= {
        "dtypes": sorted({finding.dtype for finding in findings}),
        "opsets": ",".join(map(str, opsets)) or None,
        "stage": stages if set(stages) - {"run"} else None,
        "witness.backend": first.backend,
        "witness.opset": evidence.opset,
        "witness.case": {k: v for k, v in evidence.case.items() if k != "format" and v != {}},
    }
    hint = ["# These hold for the witness:", f"# when = {inline(_conditions(evidence.case))}"]
    return "\n".join(["[[divergence]]", *assignments(fields), *hint])


def _conditions(case: dict[str, Any]) -> list[dict[str, Any]]:
    attrs, inputs = case["attrs"], case["inputs"]
    found = [{"is": "attribute", "name": name, "among": [value]} for name, value in attrs.items()]
    for name, given in inputs.items():
        if isinstance(given, dict) and "layout" in given:
            found.append({"is": "layout", "input": name, "among": [given["layout"]]})
        elif len(values := flat(given)) == 1 and isinstance(values[0], int | float):
            found.append(
                {"is": "input_between", "input": name, "low": values[0], "high": values[0]}
            )
    return found
