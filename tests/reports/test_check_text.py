"""What the verdict of a model check says."""

import pytest

from reports.format.checks import SOUND, Configuration, Measurement, ModelCheck, Site
from reports.format.results import Results
from reports.text import check_text, wording
from reports.text.saved import SavedReport


def test_a_recommendation_says_when_the_whole_model_was_not_measured():
    unsure, measured = (
        Configuration(verdict, 20, "float32", SOUND, measurements=(Measurement(1, "", verdict),))
        for verdict in ("inconclusive", "close")
    )
    assert ModelCheck("", (), (unsure, measured)).recommended is measured
    text = check_text.verdict(
        Results(check=ModelCheck("", (), (unsure,), {"mul": 1})), SavedReport("")
    )
    assert "so not checked: mul" in text
    assert "nothing is known of the model as a whole" in text


@pytest.mark.parametrize(
    ("arithmetic", "scale", "verdict", "end"),
    [
        (True, 1, "close", "1 of 1 configuration, for the example's shapes"),
        (False, 1, "close", "no arithmetic call was judged"),
        (True, 1, "inconclusive", "nothing is known of the model as a whole"),
        (True, 8, "close", "your example gave nothing to compare"),
    ],
)
def test_the_headline_says_what_sound_rests_on(arithmetic, scale, verdict, end):
    site = Site("relu", "", "", 0, "float32", arithmetic=arithmetic)
    measurements = (Measurement(scale, "output", verdict),)
    found = Configuration("ort", 20, "float32", SOUND, judged=(0,), measurements=measurements)
    assert wording.headline(Results(check=ModelCheck("", (site,), (found,)))).endswith(end)


@pytest.mark.parametrize(
    ("module", "file", "words"),
    [
        ("1", "", "in model[1]"),
        ("", "", "in the model itself"),
        ("blocks.0.act", "m.py", "at m.py:3 in model.blocks[0].act"),
    ],
)
def test_a_place_reads_well(module, file, words):
    check = ModelCheck("", (Site("relu", module, file, 3, "float32"),))
    assert f"  relu {words}: float32\n" in check_text.verdict(Results(check=check), SavedReport(""))


def test_the_headline_names_a_change_that_only_some_configurations_need():
    close = (Measurement(1, "output", "close"),)
    first, second = (
        Configuration("ort", 20, "float32", SOUND, measurements=close, changes=changes)
        for changes in (("a", "b"), ("a",))
    )
    check = ModelCheck("", (), (first, second))
    assert check.recommended is second
    assert "but only after a, and in some only after b" in wording.headline(Results(check=check))
