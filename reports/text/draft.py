"""A ledger to start from, for findings that the user means to accept."""

import glob
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from reports.format.grouping import grouped
from reports.format.results import Finding
from reports.text.causes import readable

_PREFACE = """\
# With this file as --ledger, the run that wrote it has no new finding.
# Copy it to your project, and narrow each entry: as it stands, it will hide the next bug."""


def draft_ledger(findings: Sequence[Finding]) -> str:
    """An entry for each op, backend and symptom."""
    plainest = sorted(findings, key=lambda f: (f.smallest.size, f.dtype != "float32", f.id))
    groups = grouped(((f.op, f.backend, f.symptom), f) for f in plainest)
    return "\n\n".join([_PREFACE, *(_entry(groups[place]) for place in sorted(groups))]) + "\n"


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
    fields = {
        "id": f"{first.backend}-{first.op}-{first.symptom}-{digest}",
        "title": evidence.detail[:120],
        "component": first.backend,
        "kind": "bug",
        "ops": [first.op],
        "backends": [glob.escape(first.backend)],
        "dtypes": sorted({finding.dtype for finding in findings}),
        "opsets": ",".join(map(str, opsets)) or None,
        "providers": [glob.escape(provider)] if provider else None,
        "devices": [device] if device else None,
        "precision": precision,
        "stage": stages if set(stages) - {"run"} else None,
        "symptoms": [first.symptom],
        "cause": "Not yet known.",
        "workaround": "None yet.",
        "witness.backend": first.backend,
        "witness.opset": evidence.opset,
        "witness.case": {k: v for k, v in evidence.case.items() if k != "format" and v != {}},
    }
    lines = [f"{name} = {_toml(value)}" for name, value in fields.items() if value is not None]
    lines.append("# These hold for the witness:")
    return "\n".join(["[[divergence]]", *lines, f"# when = {_toml(_conditions(evidence.case))}"])


def _conditions(case: dict[str, Any]) -> list[dict[str, Any]]:
    attrs, inputs = case["attrs"], case["inputs"]
    found = [{"is": "attribute", "name": name, "among": [value]} for name, value in attrs.items()]
    for name, given in inputs.items():
        if isinstance(given, dict) and "layout" in given:
            found.append({"is": "layout", "input": name, "among": [given["layout"]]})
        elif len(values := _flat(given)) == 1 and isinstance(values[0], int | float):
            found.append(
                {"is": "input_between", "input": name, "low": values[0], "high": values[0]}
            )
    return found


def _flat(value: Any) -> list[Any]:
    return [x for item in value for x in _flat(item)] if isinstance(value, list) else [value]


def _toml(value: Any) -> str:
    """On one line. TOML libraries give each number of an array a line of its own."""
    if isinstance(value, dict):
        pairs = (f"{k} = {_toml(v)}" for k, v in value.items() if re.fullmatch(r"\w+", k, re.A))
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, str):
        value = "".join(c if c.isprintable() else " " for c in value)
    return json.dumps(value, ensure_ascii=False)
