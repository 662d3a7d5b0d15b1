"""A figure means the same wherever the page gives it, or the page says why not."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import manyclass as mc
from tests.report.browsing import NAMES, PREDICTED, PROBABILITIES, TEXTS, Y, column, percent

PAIR = mc.metrics.Confusion.from_predictions(Y, PREDICTED).pairs()[0]


def rows_in(true, predicted):
    return TEXTS[np.equal(Y, true) & np.equal(PREDICTED, predicted)].tolist()


def with_wrong_labels(n_wrong, n_unknown=0):
    """The first rows are surely mislabelled, the next have unknown labels, and the 50 after those are close calls."""
    probabilities, y = np.tile([0.95, 0.05], (2000, 1)), np.full(2000, "a", object)
    y[: n_wrong + n_unknown + 50] = "b"
    y[n_wrong : n_wrong + n_unknown] = "new"
    probabilities[n_wrong + n_unknown : n_wrong + n_unknown + 50] = 0.6, 0.4
    return mc.Report.from_predictions(y, probabilities, ["a", "b"], X=[f"text {row}" for row in range(2000)]).html


@pytest.mark.parametrize(("n_wrong", "n_listed"), [(226, 226), (700, 500)])
def test_the_labels_to_check_are_those_that_the_link_lists(opened, n_wrong, n_listed):
    page = opened(with_wrong_labels(n_wrong))
    page.get_by_role("link", name=f"Check {n_listed} labels.").click()
    page.get_by_role("button", name=f"Show the other {n_listed - 10}").click()
    expect(page.locator("#suspects tbody tr:visible")).to_have_count(n_listed)
    assert list(map(int, column(page, 1, "#suspects"))) == list(range(n_listed))
    for text in (page.locator("#suspects .intro").inner_text(), page.locator("#fix-labels").inner_text()):
        assert set(re.findall(r"\b\d+\b(?!%)", text)) == {str(n_wrong), str(n_listed)}


def test_labels_that_the_model_lacks_neither_count_as_wrong_nor_crowd_those_out(opened):
    page = opened(with_wrong_labels(226, n_unknown=600))
    assert list(map(int, column(page, 1, "#suspects"))) == list(range(226))


def test_without_a_surely_wrong_label_the_list_has_the_disputed_ones(opened):
    page = opened(with_wrong_labels(0))
    expect(page.locator("#fix-labels")).to_have_count(0)
    expect(page.locator("#suspects .intro")).to_contain_text("disputes 50 labels, but is never 80% sure")
    expect(page.locator("#suspects tbody tr")).to_have_count(50)


def test_the_slider_starts_at_the_summarys_share(page):
    share = page.locator("#automation .headline").inner_text()
    promised = page.locator(f"#promises tbody tr:has(td:nth-child(2):text-is('{share}')) td").all_inner_texts()
    assert page.locator("#readout strong").all_inner_texts() == promised[1:3]


def test_where_the_slider_accepts_more_than_the_summary_it_gives_both_and_says_why(page):
    promised = dict(zip(column(page, 1, "#promises"), column(page, 2, "#promises"), strict=True))
    order = np.argsort(-PROBABILITIES.max(axis=1))
    precision = np.cumsum(Y[order] == PREDICTED[order]) / np.arange(1, 901)
    share = 100 * np.flatnonzero(precision >= 0.8)[-1] / 900
    assert share > float(promised["80%"][:-1]) + 3
    page.fill("#slider", str(round(share)))
    expect(page.locator("#promised")).to_have_text(
        f"To promise 80% on new rows, the summary accepts {promised['80%']}."
    )
    expect(page.locator("#margin")).to_contain_text("They keep a margin")
    expect(page.locator("#acceptance .promise")).to_have_count(len(promised))


def test_taken_for_always_goes_from_the_true_class_to_the_predicted_one(page):
    there, back = len(rows_in(PAIR.first, PAIR.second)), len(rows_in(PAIR.second, PAIR.first))
    assert there != back
    titles, cells = (page.locator(f"#merges {part}").all_text_contents() for part in ("th", "tbody tr:first-child td"))
    row = dict(zip(titles, map(str.strip, cells), strict=True))
    assert row["Pair"] == f"{PAIR.first} and {PAIR.second}"
    assert (row["First taken for second"], row["Second taken for first"]) == (str(there), str(back))

    page.fill("#matrix-search", PAIR.first)
    lines = page.locator("#detail :is(h4, .item)").all_text_contents()
    split = lines.index("Other classes' rows that were taken for this one")
    assert lines[0] == "Its rows that were taken for another class"
    assert f"{PAIR.second}{there}" in lines[:split]
    assert f"{PAIR.second}{back}" in lines[split:]


@pytest.mark.parametrize("link", ["#fix-pair > a", "#merges tbody a"])
def test_a_pairs_link_opens_its_mistakes_in_both_directions(page, link):
    page.locator(link).first.click()
    directions = [(PAIR.first, PAIR.second), (PAIR.second, PAIR.first)]
    for shown, (true, predicted) in zip(page.locator("#detail .direction").all(), directions, strict=True):
        expect(shown.locator("h4")).to_have_text(f"{true} taken for {predicted}")
        assert sorted(shown.locator(".quote").all_inner_texts()) == sorted(rows_in(true, predicted)) != []
    assert page.evaluate("explorer.matrix.selected.map((cell) => explorer.matrix.view.holds(cell))") == [True, True]


def test_a_comparison_counts_the_classes_that_got_worse_and_lists_them_all(opened):
    second = np.where(
        np.isin(Y, NAMES[:3]), Y, np.where(np.isin(Y, NAMES[4:]) & (np.arange(900) % 2), "other", PREDICTED)
    )
    page = opened(mc.Report.from_comparison(mc.metrics.compare(Y, PREDICTED, second)).html)
    for link, expected in [("16 classes got worse", NAMES[4:]), ("3 classes got better", NAMES[:3])]:
        page.get_by_role("link", name=link).click()
        assert sorted(column(page, 1)) == expected.tolist()
        expect(page.locator("#classes tbody tr").first).to_be_in_viewport()
    page.click("#class-filter :text-is('All')")
    expect(page.locator("#classes-count")).to_have_text("15 of 20 classes")
    page.fill("#classes-search", NAMES[0])
    assert column(page, 3) + column(page, 4) == [percent(np.mean(PREDICTED[NAMES[0] == Y] == NAMES[0])), "100.0%"]
