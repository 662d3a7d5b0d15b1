"""The matrix's panel, and its zoom."""

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import precision_recall_fscore_support

import manyclass as mc
from tests.report.browsing import (
    NAMES,
    PREDICTED,
    Y,
    cell_position,
    click_cell,
    drawn_names,
    heading,
    measures,
    percent,
    predictions,
)

PRECISION, RECALL, F1, _ = precision_recall_fscore_support(Y, PREDICTED)


def is_selection_in_view(page):
    return page.evaluate("explorer.matrix.view.holds(explorer.matrix.selected[0])")


@pytest.fixture(scope="module")
def many_classes():
    y, probabilities, names = predictions(77, 3000)
    return mc.Report.from_predictions(y, probabilities, names).html


def test_the_panel_gives_precision_and_recall_for_a_class_and_for_a_cell(page):
    page.fill("#matrix-search", NAMES[3])
    assert measures(page) == {"Recall": percent(RECALL[3]), "Precision": percent(PRECISION[3]), "F1": f"{F1[3]:.2f}"}
    click_cell(page, NAMES[3], NAMES[5])
    expected = {"Recall of the first": percent(RECALL[3]), "Precision of the second": percent(PRECISION[5])}
    assert measures(page) == expected


def test_a_comparisons_panel_gives_them_before_and_after(opened):
    second = np.where(np.arange(900) % 2, PREDICTED, Y)
    page = opened(
        mc.Report.from_comparison(mc.metrics.compare(Y, PREDICTED, second)).html, address=f"#class={NAMES[3]}"
    )
    precision, recall, *_ = precision_recall_fscore_support(Y, second)
    assert measures(page) == {
        "Recall": f"{percent(RECALL[3])} → {percent(recall[3])}",
        "Precision": f"{percent(PRECISION[3])} → {percent(precision[3])}",
    }


def test_a_class_that_is_never_predicted_has_no_precision(opened):
    page = opened(mc.Report.from_predictions(["a", "b"], ["a", "c"]).html, address="#class=b")
    assert measures(page) == {"Recall": "0.0%", "Precision": "–", "F1": "0.00"}
    page.fill("#matrix-search", "c")
    assert (heading(page), measures(page)) == (["c"], {})


@pytest.mark.parametrize("places", [(1, 2), (70, 5), (76, 76)])
def test_zoom_keeps_the_selected_cell_in_view(opened, many_classes, places):
    page = opened(many_classes)
    click_cell(page, *(page.evaluate("names")[place] for place in places))
    selected, spans = heading(page), []
    for button in ["in"] * 3 + ["out", "all", "in"]:
        page.click(f"#zoom-{button}")
        spans.append(page.evaluate("explorer.matrix.view.span"))
        assert is_selection_in_view(page)
        assert heading(page) == selected
    assert spans == [39, 20, 10, 20, 77, 39]


def test_a_double_click_zooms_in_on_the_cell_that_it_selects(opened, many_classes):
    page = opened(many_classes)
    true, predicted = (page.evaluate("names")[place] for place in (70, 5))
    for _ in range(2):
        page.locator("#matrix").dblclick(position=cell_position(page, true, predicted))
        assert heading(page) == [true, "taken for", predicted]
        assert is_selection_in_view(page)
    expect(page.locator("#in-view")).to_have_text("19 of 77 classes")


def test_a_group_is_brought_into_view_and_dragging_moves_the_view_without_selecting(opened, many_classes):
    page = opened(many_classes)
    group = page.locator("#groups .item").first
    group.click()
    assert set(group.locator(".name").all_text_contents()) <= {"".join(lines) for lines in drawn_names(page)[0]}
    page.click("#zoom-all")
    page.click("#zoom-in")
    before, box = page.evaluate("explorer.matrix.view.across"), page.locator("#matrix").bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 300)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 300)
    page.mouse.up()
    after, size = page.evaluate("[explorer.matrix.view.across, explorer.matrix.view.size]")
    assert (after - before) * size == pytest.approx(100, abs=0.1)
    expect(page.locator("#detail")).to_be_hidden()


def test_a_click_low_in_the_matrix_shows_its_result_on_screen(opened, many_classes):
    page = opened(many_classes)
    page.set_viewport_size({"width": 1280, "height": 600})
    page.locator(".legend").scroll_into_view_if_needed()
    last = page.evaluate("names.at(-1)")
    click_cell(page, last, last)
    expect(page.locator("#detail h3")).to_be_in_viewport(ratio=1)
