"""What the report's files hold, without a browser."""

import csv
import io
import re
import tomllib

import numpy as np
import pytest
from markupsafe import Markup
from msgspec.structs import replace

from conformance.core.outcome import Outcome
from conformance.files.results import read_results
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.search.judged import JudgedCase
from reports.compare import tolerances
from reports.format import scales
from reports.format.blame import Blame
from reports.format.results import Errors, Results
from reports.html import boxes
from reports.html.report import page
from reports.text.causes import known_causes, new_causes
from tests import reported
from tests.helpers import case
from tests.reported import HOSTILE, evidence, finding, nightly_run, small_run, write_report


def test_findings_are_grouped_by_cause():
    def exporter(peer):
        return Blame("the dynamo exporter", "wrong elsewhere", (peer,))

    results = Results(
        findings=(
            finding("ort-dynamo", "float16", at_fault=exporter("TVM")),
            finding("tvm-dynamo", at_fault=exporter("onnxruntime"), symptom="inf"),
            finding("ort-dynamo", at_fault=exporter("TVM"), symptom="shape"),
            finding("tvm-te", at_fault=Blame("", "no baseline")),
            finding("torch", entry="a"),
            finding("torch", op="neg", entry="a"),
        )
    )
    assert [(cause.component, len(cause.findings)) for cause in new_causes(results)] == [
        ("the dynamo exporter", 2),
        ("the dynamo exporter", 1),
        ("undetermined, seen on tvm-te", 1),
    ]
    (known,) = known_causes(results)
    assert [exhibit.smallest.op for exhibit in known.exhibits] == ["exp", "neg"]


def test_the_folder_holds_what_the_page_points_to(tmp_path):
    results = small_run()
    write_report(results, tmp_path, [("History", Markup("<i>nights</i>"))])
    html = (tmp_path / "index.html").read_text("utf-8")
    (draft,) = (tmp_path / "drafts").iterdir()
    assert tomllib.loads(draft.read_text())["divergence"][0]["backends"] == ["mine"]
    assert f">drafts/{draft.name}<" in html
    assert str(tmp_path) not in html
    assert "History</h2><i>nights</i>" in html
    assert len((tmp_path / "tolerances.csv").read_text().splitlines()) == 4
    assert read_results(tmp_path) == results


def test_the_csv_has_the_usable_pair_first_and_flags_a_loose_one():
    errors = Errors("kl_div", "torch", "float16", {0: 9}, 1.0, 0.5)
    errors = replace(errors, needs={20: (16, 14)}, ordinary_needs={20: (-150, -150)})
    (row,) = csv.DictReader(
        io.StringIO(tolerances.as_csv(tolerances.rows(Results(errors=(errors,)))))
    )
    assert [*row].index("ordinary_rtol") < [*row].index("rtol")
    assert (row["ordinary_too_loose"], row["rtol"], row["too_loose"]) == ("no", "1.9", "yes")


@pytest.mark.parametrize(
    ("values", "band"), [([], scales.EMPTY), (["nan"], scales.NOT_FINITE), ([0], 0)]
)
def test_only_a_zero_is_summarised_at_zero(values, band):
    given = case(
        "bce_with_logits", attrs={"reduction": "sum"}, input=values, target=[0] * len(values)
    )
    judged = JudgedCase.of(Truth.of(given), Outcome((np.array(5, np.float32),)), Ledger())
    found = reported.errors("b", [judged])
    assert [*found.beyond, *found.not_finite] == [band]


@pytest.mark.parametrize(
    ("upstream", "link"),
    [
        ("https://example.org/1", "https://example.org/1"),
        ("https://example.org/1 (related)", "https://example.org/1"),
        ("javascript:alert(1)", None),
    ],
)
def test_only_web_addresses_become_links(upstream, link):
    results = small_run()
    html = page(replace(results, ledger=(replace(results.ledger[0], upstream=upstream),)))
    shown = re.search("upstream</dt><dd>(.*?)</dd>", html)[1]
    assert Markup(shown).striptags() == upstream
    assert re.findall('href="(.*?)"', shown) == [link] * bool(link)


@pytest.mark.parametrize("op", ["exp", *boxes.BOX_OPS])
@pytest.mark.parametrize(
    "case",
    [
        {},
        {"inputs": 3, "attrs": []},
        {"inputs": {"boxes": [[1, "x"]], "scores": None, "rois": {}, "input": []}},
        {"inputs": {"boxes": [["nan", 0, 1, 1]], "scores": [{}]}, "attrs": {"output_size": "a"}},
        {"inputs": {"boxes": [[-1e308, 0, 1e308, 0]], "scores": [1]}},
    ],
)
def test_an_odd_stored_case_is_still_shown(op, case, tmp_path):
    odd = evidence(op, case=case, expected=[[], "a"], actual={"a": None}, at=(3, 1))
    write_report(Results(findings=(finding(op=op, shown=odd, id="-\ud800"),)), tmp_path)
    assert "got 3, expected 2.7" in (tmp_path / "index.html").read_text("utf-8")


def test_errors_of_an_older_file_or_out_of_range_are_still_shown():
    old = Errors("exp", "b", "float32", {4: 2}, 1.75, 0.5)
    wild = replace(old, ulps={10**9: 1}, worst_ulp=float("nan"), needs={10**9: (10**9, 10**9)})
    html = page(Results(errors=(old, wild)))
    assert "<td>1.75<td>50%<td>–<td>–" in html
    assert "rtol=math.inf" in html


def test_the_box_that_the_answers_dispute_is_marked():
    inputs = {"boxes": [[0, 0, 2, 2], [1, 0, 3, 2]], "scores": [0.9, 0.8]}
    ours, theirs = boxes.drawings("nms", "b", evidence("nms", inputs, expected=[0], actual=[0, 1]))
    assert [box.style for box in ours.boxes] == ["kept", "dropped disputed"]
    assert [box.style for box in theirs.boxes] == ["kept", "kept disputed"]
    first, second = (box.corners for box in ours.boxes)
    assert second[0] == pytest.approx((first[0] + first[2]) / 2)


def test_a_roi_is_scaled_onto_its_image():
    inputs = {"input": {"shape": [1, 1, 4, 6], "zlib": ""}, "rois": [[0, 0, 0, 12, 8]]}
    attrs = {"output_size": [2, 3], "spatial_scale": 0.5, "aligned": True}
    (drawing,) = boxes.drawings("roi_align", "b", evidence("roi_align", inputs, attrs, at=(0, 0)))
    image, roi = drawing.boxes
    assert roi.corners == image.corners
    assert (image.grid, roi.grid, roi.style) == ((4, 6), (2, 3), "kept disputed")


def test_users_text_is_escaped_everywhere():
    assert "<b id=bold>" not in page(small_run(HOSTILE))


def test_a_nightly_run_with_hundreds_of_new_causes_stays_under_10_mb():
    results = nightly_run()
    html = page(results)
    assert len(html.encode()) < 10_000_000
    assert all(f"opconform repro {each.id} " in html for each in results.findings)
