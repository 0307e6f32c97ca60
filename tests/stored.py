"""Results for tests: made up, or of a real run on a small kernel module."""

import json

from tests.helpers import opconform

KERNELS = """
import numpy as np

def relu(input):
    return np.maximum(input, 0)

def exp(input):
    with np.errstate(all="ignore"):
        return (np.exp(input.astype(np.float64)) * {factor}).astype(input.dtype)

def neg(input):
    return {negated}
"""
HOSTILE = "</script><img src=x onerror=alert(1)> | `x` [a](b) @all\\|\n# h\x1b[2J"


def write_kernels(folder, factor="1", negated="-input"):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(KERNELS.format(factor=factor, negated=negated))


def real_run(folder, out, *options, **changes):
    write_kernels(folder, **changes)
    done = opconform("run", "--backend", "mine.py", "-n", "0", "--out", out, *options, cwd=folder)
    assert done.returncode in (0, 1), done.stderr
    return folder / out


def cell(status="pass", op="relu", **fields):
    """The contract's fields, and no others unless given."""
    counts = {"cases": 0 if status in ("unsupported", "unchecked") else 100, "excused": 0}
    place = {"op": op, "backend": "mine", "dtype": "float32", "opset": None}
    return place | counts | {"status": status} | fields


def finding(symptom="value", entry=None, count=1, **fields):
    case = {"op": "relu", "dtype": "float32", "inputs": {"input": [1.0]}}
    evidence = {"case": case, "file": "cases/a.json", "opset": None, "detail": "off", "size": 1}
    return {
        "id": symptom,
        "op": "relu",
        "backend": "mine",
        "dtype": "float32",
        "opsets": [],
        "symptom": symptom,
        "entry": entry,
        "count": count,
        "smallest": evidence | fields,
        "worst": evidence,
    }


def entry(name, witness):
    texts = dict.fromkeys(("title", "component", "kind", "cause", "workaround"), "")
    return {"id": name, "witness": witness, **texts}


def stored(path, *cells, torch="2.14", run=None, **fields):
    table = {"environment": {"versions": {"torch": torch}}, "cells": cells, "findings": []}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(table | ({"run": run} if run else {}) | fields))
    return path
