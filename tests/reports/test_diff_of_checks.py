"""`opconform diff` of two stored model checks."""

import pytest

from reports.format.checks import SOUND
from tests.stored import stored


def check(outcome=SOUND, status="pass", layer=None, comparison=None, inspection=None, **fields):
    rows = [{"nodes": ["a"], "kind": "Add", "status": status}]
    found = {"backend": "ort", "opset": 18, "dtype": "float32", "outcome": outcome}
    found |= {
        "layers": {"judged": 3},
        "inspection": {"inputs": {}, "rows": rows} | (inspection or {}),
    }
    found |= {"wrong_layers": [LAYER | layer] if layer is not None else []}
    return {"model": "m.onnx", "configurations": [found | fields], "comparison": comparison}


def wrong(**layer):
    return check("wrong", "wrong", layer)


def simulated(error):
    simulation = {"error": error, "error_kept": 0, "limit": 0.02, "dtype": "float16"}
    return check(SOUND if error < 0.02 else "wrong", dtype="float16", simulation=simulation)


def against(verdict, error=0.0, *partings, budget=0.1):
    about = {"kind": "Add", "original_kind": "Add", "detail": "", "error": 1}
    found = {"original": "a.onnx", "budget": budget, "verdict": verdict}
    found["partings"] = [about | {"nodes": [f"new_{n}"], "original": [n]} for n in partings]
    return check(comparison=found | {"outputs": [{"name": "y", "error": error}]})


def tried(*labels):
    return {"tried": [{"label": each, "shapes": each, "verdict": "sound"} for each in labels]}


LAYER = {"nodes": ["a"], "kind": "Add", "symptom": "value", "detail": "", "error": 0.01}
ACCEPTED = check(status="wrong", inspection={"accepted": [LAYER | {"accepted": "mine"}]})
OPEN = check("not checked", "not judged")
AT_3 = check("wrong", "wrong", {"inputs": ["n=3"]}, inspection=tried("n=1", "n=3"))
BAKED = {"fixed_axes": [{"axis": "n", "size": 1, "verdict": "wrong", "why": ""}]}
CASES = [
    (check(), check(), 0, "OK: no regression"),
    (check(), check(opset=20), 0, "OK: no regression"),
    (check(), check(backend="tvm"), 4, "not in the new run"),
    (wrong(), check(backend="tvm"), 4, "no longer wrong"),
    (check(), wrong(), 1, "newly wrong"),
    (check(), ACCEPTED, 1, "newly wrong, though accepted"),
    (wrong(), ACCEPTED, 0, "still wrong, and accepted"),
    (wrong(), wrong(error=0.02), 0, "still wrong"),
    (wrong(), wrong(error=0.2), 1, "wrong by more: 0.01 → 0.2"),
    (wrong(), wrong(symptom="nan"), 1, "value → nan"),
    (wrong(), check("wrong", "wrong", {}, inspection=BAKED), 1, "it runs only at n=1"),
    (wrong(), check(), 0, "Fixed:"),
    (wrong(), OPEN, 4, "wrong before, and no longer judged"),
    (AT_3, check(inspection=tried("n=1")), 4, "wrong before on n=3, which was not tried again"),
    (AT_3, check(inspection=tried("n=1", "n=3")), 0, "no longer wrong"),
    (check(), check(status="not judged"), 4, "no longer judged (node a on ort)"),
    (OPEN, OPEN, 4, "NOT ALL COMPARED"),
    (OPEN, check(), 0, "not checked → sound"),
    (simulated(0.01), simulated(0.5), 1, "float16 is no longer enough"),
    (simulated(0.5), simulated(0.01), 0, "float16 is now enough"),
    (simulated(0.002), simulated(0.015), 1, "the outputs move by 0.002 → 0.015"),
    (against("same"), against("same", 1e-6), 0, "OK: no regression"),
    (against("same"), check(), 4, "not in the new run (the comparison"),
    (against("same"), against("not checked"), 4, "NOT ALL COMPARED"),
    (against("same"), against("differs", 1, "p"), 1, "node new_p (Add)"),
    (against("differs", 1, "p"), against("differs", 1, "p"), 0, "still parts"),
    (against("differs", 1, "p"), against("differs", 1, "p", "q"), 1, "node new_q (Add)"),
    (against("differs", 1, "p"), against("same"), 0, "no longer parts"),
    (against("within budget", 0.09), against("over budget", 0.11), 1, "within budget → over"),
    (against("within budget", 0.02), against("within budget", 0.08), 1, "0.02 → 0.08"),
    (against("over budget", 0.2), against("within budget", 0.2, budget=0.3), 0, "0 fixed"),
]


@pytest.mark.parametrize(("old", "new", "expected", "text"), CASES, ids=range(len(CASES)))
def test_each_change_has_its_status_and_its_words(old, new, expected, text, command, tmp_path):
    files = [stored(tmp_path / name, check=each) for name, each in (("old", old), ("new", new))]
    status, output = command("diff", *files, "--out", "changes")
    assert (status, text in output) == (expected, True), output


def test_a_check_that_was_stopped_is_not_compared_in_full(command, tmp_path):
    old, new = stored(tmp_path / "old", check=check()), tmp_path / "new"
    assert command("diff", old, stored(new, check=check(), partial=True))[0] == 4
