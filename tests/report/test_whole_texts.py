"""Names and rows can be read to their end."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import manyclass as mc
from tests.report.browsing import LONG_NAME, PHONE, click_cell, cut_off, drawn_names, predictions
from tests.report.pages import text_of
from tests.support import tickets


def audited(cli, n_words, n_wrong=1):
    """The page of an audit whose first rows are long and mislabelled, and those rows."""
    texts, labels = tickets()
    for row in range(n_wrong):
        texts[row], labels[row] = f"{texts[row]} " * (n_words // 6) + "the very end", labels[row + 1]
    pd.DataFrame({"text": texts, "label": labels}).to_csv("long.csv", index=False)
    cli("audit long.csv --label label --estimator naive-bayes --report page.html")
    return Path("page.html").read_text("utf-8"), texts[:n_wrong]


@pytest.mark.parametrize("width", [1280, PHONE])
def test_an_audits_long_text_opens_whole_and_closes_again(cli, opened, width):
    html, (text,) = audited(cli, 1500)
    page = opened(html, width)
    assert cut_off(page, ".quote") == [text]
    page.get_by_role("button", name="Show all").press("Enter")
    assert cut_off(page, ".quote") == []
    expect(page.locator(".quote").first).to_have_text(text)
    page.get_by_role("button", name="Show less").press("Enter")
    assert cut_off(page, ".quote") == [text]


def test_an_audit_says_so_if_its_texts_are_too_long_for_a_page(cli, monkeypatch):
    assert "too long" not in text_of(audited(cli, 1500, 4)[0])
    monkeypatch.setattr("manyclass.report.examples._MAX_BYTES", 20_000)
    text = text_of(audited(cli, 1500, 4)[0])
    assert "too long for one page" in text
    assert "the very end" not in text
    assert 10_000 < len(text) < 22_000


def test_a_long_row_in_the_panel_opens_too(opened):
    page = opened(mc.Report.from_predictions(["a", "b"], ["a", "b"], X=["word " * 70 + "end", "short"]).html)
    click_cell(page, "b", "b")
    expect(page.locator("#detail .unfold")).to_have_count(0)
    click_cell(page, "a", "a")
    assert len(cut_off(page, ".quote")) == 1
    page.click("#detail .unfold")
    assert cut_off(page, ".quote") == []


@pytest.fixture(scope="module")
def long_names():
    y, _, names = predictions(8, 400, LONG_NAME)
    random, codes = np.random.default_rng(0), np.searchsorted(names, y)
    noisy = np.where(random.random(400) < 0.8, codes, codes ^ 1)
    table = pd.DataFrame({"department_of_the_customer": [f"unit number {code}" for code in noisy]})
    model = mc.AutoClassifier("logistic", types={"department_of_the_customer": "category"}).fit(table, y)
    comparison = mc.metrics.compare(y, np.where(np.arange(400) % 3, y, names[0]), model.predict(table))
    return [mc.Report.from_training(model, table).html, mc.Report.from_comparison(comparison, table).html]


@pytest.mark.parametrize("width", [1280, 920, PHONE])
def test_no_name_or_feature_is_cut(opened, long_names, width):
    model, comparison = (opened(html, width) for html in long_names)
    expect(model.locator("#classes .chips .name").first).to_contain_text("department_of_the_customer = unit number")
    for page in (model, comparison):
        assert cut_off(page, ".name, .scroller") == []
        page.fill("#matrix-search", LONG_NAME.format(1))
        assert cut_off(page, "#detail .name") == []


def test_the_matrix_writes_whole_names_where_it_has_room(opened, long_names):
    page = opened(long_names[0])
    for side in drawn_names(page):
        assert ["".join(lines) for lines in side] == page.evaluate("names")
