"""A ledger entry to start from, for findings that the user means to accept."""

import glob
import json
import re
from collections.abc import Sequence
from typing import Any

from reports.format.results import Finding


def alike(finding: Finding, findings: Sequence[Finding]) -> list[Finding]:
    """The finding, then those that differ from it only in their dtype."""
    place = (finding.op, finding.backend, finding.symptom)
    others = [f for f in findings if (f.op, f.backend, f.symptom) == place and f.id != finding.id]
    return [finding, *others]


def draft_entry(findings: Sequence[Finding]) -> str:
    """TOML that loads as it is. The findings share an op and a backend; the first is the witness."""
    first, evidence = findings[0], findings[0].smallest
    opsets = sorted({opset for finding in findings for opset in finding.opsets})
    fields = {
        "id": f"{first.backend}-{first.op}-{first.symptom}",
        "title": evidence.detail[:120],
        "component": first.backend,
        "kind": "bug",
        "ops": [first.op],
        "backends": [glob.escape(first.backend)],
        "dtypes": sorted({finding.dtype for finding in findings}),
        "opsets": ",".join(map(str, opsets)) or None,
        "symptoms": sorted({finding.symptom for finding in findings}),
        "cause": "Not yet known.",
        "workaround": "None yet.",
        "witness.backend": first.backend,
        "witness.opset": evidence.opset,
        "witness.case": {k: v for k, v in evidence.case.items() if k != "format" and v != {}},
    }
    lines = [f"{name} = {_toml(value)}" for name, value in fields.items() if value is not None]
    lines.append("# Narrow it, or it will hide the next bug. These hold for the witness:")
    return "\n".join(["[[divergence]]", *lines, f"# when = {_toml(_conditions(evidence.case))}"])


def _conditions(case: dict[str, Any]) -> list[dict[str, Any]]:
    found = [
        {"is": "attribute", "name": name, "among": [value]}
        for name, value in case.get("attrs", {}).items()
    ]
    for name, given in case["inputs"].items():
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
