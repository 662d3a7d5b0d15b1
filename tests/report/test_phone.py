"""The page on a screen 390 pixels wide."""

from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import manyclass as mc
from tests.cli.conftest import ticket_table
from tests.report.browsing import LONG_NAME, PHONE, click_cell, cut_off, drawn_names, predictions

Y, PROBABILITIES, NAMES = predictions(77, 3000, LONG_NAME, sureness=6)
TEXTS = [f"The text of row {row}, which runs on for as long as a ticket does" for row in range(3000)]


@pytest.fixture(scope="module")
def pages():
    predicted = NAMES[PROBABILITIES.argmax(axis=1)]
    comparison = mc.metrics.compare(Y, predicted, np.roll(predicted, 1))
    return {
        "model": mc.Report.from_predictions(Y, PROBABILITIES, NAMES, X=TEXTS).html,
        "comparison": mc.Report.from_comparison(comparison, TEXTS).html,
    }


@pytest.fixture
def page(opened, pages):
    return opened(pages["model"], PHONE)


def expect_result_on_screen(page):
    """The panel's heading and its first lines are in sight, with nothing over them."""
    for line in page.locator("#detail > *").all()[1:3]:
        expect(line).to_be_in_viewport(ratio=1)
        assert line.evaluate("""(node) => {
            const { left, top } = node.getBoundingClientRect();
            return node.contains(document.elementFromPoint(left + 3, top + 3));
        }""")


def test_what_a_tap_or_a_search_opens_is_on_screen(page):
    first = page.evaluate("names[Math.ceil(explorer.matrix.view.down)]")
    page.locator("#matrix").evaluate("(node) => scrollBy(0, node.getBoundingClientRect().top - innerHeight + 200)")
    click_cell(page, first, first)
    expect_result_on_screen(page)
    page.click("#detail .back")
    page.locator("#matrix-search").evaluate("(node) => node.scrollIntoView({ block: 'end' })")
    for query in ("1", "17_"):
        page.fill("#matrix-search", query)
        expect_result_on_screen(page)
        expect(page.locator("#matrix-search")).to_be_in_viewport()


@pytest.mark.parametrize("link", ["#summary a[href^='#class=']", "#merges tbody a", "#classes tbody a"])
def test_what_a_link_opens_is_on_screen_below_the_whole_matrix(page, link):
    page.locator(link).first.click()
    expect_result_on_screen(page)
    matrix, panel, bar = (page.locator(part).bounding_box() for part in ("#matrix", "#detail", "nav"))
    assert bar["y"] + bar["height"] <= matrix["y"] < matrix["y"] + matrix["height"] <= panel["y"]


def test_a_classes_curves_open_on_screen(page):
    opener = page.locator("#classes .opener").nth(5)
    opener.evaluate("(node) => node.scrollIntoView({ block: 'end' })")
    opener.click()
    expect(page.locator(".curves svg").first).to_be_in_viewport(ratio=0.99)


def test_the_matrix_fills_the_width_and_names_classes_at_every_zoom(page):
    assert page.locator("#matrix").bounding_box()["width"] >= 380
    assert page.evaluate("explorer.matrix.view.side") >= 260
    span = page.evaluate("explorer.matrix.view.span")
    assert [len(side) for side in drawn_names(page)] == [span, span]
    page.fill("#matrix-search", "41_")
    page.click("#zoom-all")
    for side in drawn_names(page):
        assert len(side) >= 15
        assert any(lines[0].startswith("41_") for lines in side)


def expect_tables_whole(page):
    """No cell lies off the screen, and each that shows no heading above it says what it is."""
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert cut_off(page, ".scroller, td, th, nav a") == []
    expect(page.locator("tr:visible > td:not(:empty, .optional)").filter(visible=False)).to_have_count(0)
    titles = page.locator(".scroller td:not(.lead, .wide):visible").evaluate_all(
        "(cells) => cells.map((cell) => getComputedStyle(cell, '::before').content)"
    )
    assert titles
    assert "none" not in titles
    return {title.strip('"') for title in titles}


@pytest.mark.parametrize(
    ("kind", "answers"),
    [
        ("model", {"Recall", "Precision", "Most often taken for", "Accuracy then", "Labelled", "Suggested"}),
        ("comparison", {"Recall before", "Recall after", "Rows right"}),
    ],
)
def test_tables_show_every_column_and_still_sort(opened, pages, kind, answers):
    page = opened(pages[kind], PHONE)
    page.click("#classes th button:text-is('Class')")
    expect(page.locator("#classes td").first).to_have_text(NAMES[0])
    assert answers <= expect_tables_whole(page)


def test_an_audit_shows_the_label_and_the_suggestion(cli, opened):
    table = ticket_table()
    table.loc[0, "label"] = table.label[1]
    table.to_csv("noisy.csv", index=False)
    cli("audit noisy.csv --label label --estimator naive-bayes --report page.html")
    assert {"Labelled", "Suggested"} <= expect_tables_whole(opened(Path("page.html").read_text("utf-8"), PHONE))


def test_the_charts_text_is_not_shrunk(page):
    assert page.locator("#acceptance text").first.bounding_box()["height"] >= 12
