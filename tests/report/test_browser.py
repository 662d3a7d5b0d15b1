"""The page in headless Chromium. The fixture `opened` also fails on any console message or request."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import manyclass as mc
from manyclass.cli.main import run
from tests import encoders
from tests.report.browsing import NAMES, PREDICTED, PROBABILITIES, TEXTS, Y, click_cell, column, predictions
from tests.support import AWKWARD_NAMES, tagged, tickets


def picture(page):
    return page.evaluate("document.getElementById('matrix').toDataURL()")


def test_a_click_on_a_cell_shows_its_rows_also_when_zoomed(page):
    pair = mc.metrics.Confusion.from_predictions(Y, PREDICTED).pairs()[0]
    for true, predicted in [(pair.first, pair.second), (pair.second, pair.first)]:
        click_cell(page, true, predicted)
        expected = TEXTS[np.equal(Y, true) & np.equal(PREDICTED, predicted)]
        assert sorted(page.locator("#detail .quote").all_inner_texts()) == sorted(expected)
    middle = page.evaluate("names[10]")
    page.click("#zoom-in")
    expect(page.locator("#in-view")).to_have_text("10 of 20 classes")
    click_cell(page, middle, middle)
    expect(page.locator("#detail h3")).to_have_text(f"{middle}rightly predicted")


def test_counts_shares_and_the_colour_scheme_each_redraw_the_matrix(page):
    counts = picture(page)
    page.click("#show-shares")
    assert picture(page) != counts
    page.click("#show-counts")
    assert picture(page) == counts
    page.emulate_media(color_scheme="dark")
    page.wait_for_timeout(300)
    assert picture(page) != counts


def test_search_finds_classes_whatever_their_case(page):
    page.fill("#classes-search", "TOPIC 001")
    assert sorted(column(page, 1)) == NAMES[10:].tolist()
    page.fill("#matrix-search", "topic 0007")
    expect(page.locator("#detail")).to_contain_text(f"Topic_0007{np.sum(NAMES[7] == Y)} rows")
    page.fill("#matrix-search", "absent")
    expect(page.locator("#detail")).to_contain_text("0 classes found")


def test_the_table_sorts_both_ways_and_opens_a_classes_curves(page):
    page.click("#classes-more")
    sizes = sorted(np.unique(Y, return_counts=True)[1])
    for expected in (sizes, sizes[::-1]):
        page.click("#classes th button:text-is('Rows')")
        assert list(map(int, column(page, 2))) == expected
    page.click("#classes th button:text-is('Class')")
    assert column(page, 1) == NAMES.tolist()
    assert [text.strip() for text in column(page, 4)] == [
        f"{int(100 * np.mean(Y[np.equal(PREDICTED, name)] == name) + 0.5)}%" for name in NAMES
    ]
    page.locator("#classes tbody td").first.click()
    expect(page.locator(".curves svg")).to_have_count(3)


@pytest.mark.parametrize("wanted", [30, 100])
def test_the_slider_gives_the_precision_of_the_surest_rows(page, wanted):
    page.fill("#slider", str(wanted))
    share, precision = (float(text[:-1]) for text in page.locator("#readout strong").all_inner_texts())
    surest = np.argsort(-PROBABILITIES.max(axis=1))[: round(9 * share)]
    assert share == pytest.approx(wanted, abs=1)
    assert precision == pytest.approx(100 * np.mean(Y[surest] == PREDICTED[surest]), abs=0.06)


def test_among_thousands_of_classes_a_search_zooms_to_its_class(opened):
    y, probabilities, names = predictions(3000, 3000)
    page = opened(mc.Report.from_predictions(y, probabilities, names, X=np.arange(3000).astype(str)).html)
    page.fill("#matrix-search", y[0])
    click_cell(page, y[0], y[0])
    expect(page.locator("#detail h3")).to_have_text(f"{y[0]}rightly predicted")


def test_a_comparison_sorts_and_shows_what_a_row_was_and_is(opened):
    second = np.where(np.arange(900) % 2, PREDICTED, Y)
    page = opened(mc.Report.from_comparison(mc.metrics.compare(Y, PREDICTED, second), TEXTS).html)
    row = np.flatnonzero(second != PREDICTED)[0]
    click_cell(page, Y[row], PREDICTED[row])
    expect(page.locator("#detail")).to_contain_text(f"Row {row} · was {PREDICTED[row]}, now {Y[row]}")
    page.click("#classes-more")
    page.click("#classes th button:text-is('Fixed')")
    assert list(map(int, column(page, 5))) == sorted(np.sum((name == Y) & (second != PREDICTED)) for name in NAMES)


def test_the_page_works_in_a_notebooks_frame(opened):
    texts, labels = tickets()
    report = mc.Report.from_training(mc.AutoClassifier().fit(texts, labels), texts)
    page = opened(report._repr_html_())
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Model", exact=True).click()
    expect(frame.locator("#search svg")).to_be_in_viewport()
    assert page.frames[1].url == "about:srcdoc"


@pytest.fixture(scope="module")
def awkward_pages():
    random = np.random.default_rng(0)
    codes, names = np.arange(400) % 8, np.array(AWKWARD_NAMES)
    table = pd.DataFrame(
        {name: names[np.where(random.random(400) < 0.25, codes, 7 - at)] for at, name in enumerate(names)}
    )
    model, title = mc.AutoClassifier("logistic").fit(table, names[codes]), "".join(names)
    comparison = mc.metrics.compare(names[codes], names[codes // 2 * 2], model.predict(table))
    return {
        "model": mc.Report.from_training(model, table, title=title).html,
        "comparison": mc.Report.from_comparison(comparison, table, names=names[[0, 5]], title=title).html,
    }


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("kind", ["model", "comparison"])
def test_awkward_names_stay_text_and_break_no_layout(opened, awkward_pages, kind, width):
    page = opened(awkward_pages[kind], width)
    assert sorted(page.locator("#classes tbody td:first-child").all_text_contents()) == sorted(AWKWARD_NAMES)
    for name in AWKWARD_NAMES:
        click_cell(page, name, name)
        assert page.locator("#detail h3 bdi").text_content() == name
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("[window.wasRun ?? null, document.images.length, document.scripts.length]") == [None, 0, 2]
    assert re.search(r"\b49\b", page.locator("h1").text_content()) is None
    assert page.locator("h1").bounding_box()["height"] < 100


def test_the_page_for_sets_of_labels_works_and_keeps_their_names_as_text(opened, tmp_path):
    X, Y = tagged(200, len(AWKWARD_NAMES))
    labels = ["|".join(np.array(AWKWARD_NAMES)[row]) for row in Y]
    pd.DataFrame(X).add_prefix("x").assign(label=labels).to_csv(data := tmp_path / "train.csv", index=False)
    flags = ["--label", "label", "--label-separator", "|", "--estimator", "linear-svm", "-o", str(tmp_path / "model")]
    assert run(["train", str(data), *flags, "--report", str(tmp_path / "page.html")]) == 0
    page = opened((tmp_path / "page.html").read_text(encoding="utf-8"))
    expect(page.locator("#classes tbody tr")).to_have_count(len(AWKWARD_NAMES))
    expect(page.locator("#reliability svg")).to_be_visible()
    click_cell(page, AWKWARD_NAMES[0], "(no label)")
    expect(page.locator("#detail .quote").first).to_contain_text("x0: ")
    assert page.evaluate("[window.wasRun, document.documentElement.scrollWidth <= innerWidth]") == [None, True]


def test_a_cell_shows_its_pictures(opened):
    shapes = list(encoders.SHAPES)
    pictures, labels = [encoders.picture(shape, seed) for shape in shapes for seed in range(2)], np.repeat(shapes, 2)
    page = opened(mc.Report.from_predictions(labels, labels, X=pictures).html)
    click_cell(page, "disc", "disc")
    expect(page.locator("#detail img")).to_have_count(2)
    expect(page.locator("#detail img").first).to_have_js_property("naturalWidth", pictures[0].width)
