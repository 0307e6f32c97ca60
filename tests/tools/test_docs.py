import re

import pytest

import reference
from conformance.ledger.entries import our_ledger
from conformance.ledger.matching import Ledger
from tests.helpers import ROOT
from tools.generate_docs import DOCS, pinned, regenerated

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_is_current_and_its_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert regenerated(text) == text, "run: python -m tools.generate_docs"
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_the_counts_of_the_ledger_are_true():
    entries, gaps = pinned(our_ledger().divergence), pinned(our_ledger().gap)
    assert f"[{len(entries)} divergences]" in (ROOT / "README.md").read_text("utf-8")
    figures = (DOCS / "trust/figures.md").read_text("utf-8")
    assert f"{len(entries)} divergences and {len(gaps)} support gaps" in figures


def test_the_ledger_examples_load():
    blocks = re.findall(
        r"```toml\n(.*?)```", (DOCS / "reference/ledger.md").read_text("utf-8"), re.DOTALL
    )
    ledger = Ledger.load([("ledger.md", "\n".join(blocks))], divergences=False)
    assert [entry.id for entry in ledger.entries] == ["torchscript-drops-aligned"]


@pytest.mark.parametrize("op", reference.__all__)
def test_each_op_states_its_domain_and_bound(op):
    text = getattr(reference, op).__doc__
    assert "Domain:" in text
    assert "Bound:" in text


def test_the_example_of_assert_conforms_runs():
    blocks = re.findall(
        r"```python\n(.*?)```", (DOCS / "guides/your-code.md").read_text("utf-8"), re.S
    )
    exec("\n".join(blocks), names := {})
    names["test_my_sum"]()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [ROOT / "README.md", DOCS / "guides/test-a-kernel.md"], ids=lambda page: page.name
)
def test_the_example_of_check_kernel_tells_a_good_softmax_from_a_bad(page):
    code = re.search(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)[1]
    exec(code, names := {"my_softmax": lambda x: x.log_softmax(-1).exp()})
    names["test_softmax"]()
    names["my_softmax"] = lambda x: x.exp() / x.exp().sum(-1, True)
    with pytest.raises(AssertionError, match="does not conform"):
        names["test_softmax"]()
