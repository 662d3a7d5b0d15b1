"""The page without a mouse."""

import pytest
from playwright.sync_api import expect

from tests.report.browsing import heading


def is_focused(page, selector):
    return page.evaluate("(selector) => document.activeElement.closest(selector) !== null", selector)


@pytest.mark.parametrize("key", ["Tab", "Shift+Tab"])
def test_tab_passes_every_control_and_comes_round(page, key):
    page.evaluate("addEventListener('focusin', (event) => (event.target.dataset.visited = 'true'))")
    controls = page.locator(":is(a, button, input, canvas):visible")
    for _ in range(controls.count() + 2):
        page.keyboard.press(key)
    assert page.locator("#classes :is(a, button)").count() > 30
    expect(page.locator(":is(a, button, input, canvas):visible:not([data-visited])")).to_have_count(0)


@pytest.mark.parametrize("key", ["Enter", "Space"])
def test_a_class_opens_and_closes_by_key_and_keeps_the_focus(page, key):
    opener = page.locator("#classes .opener").nth(2)
    for n_charts, state in [(3, "true"), (0, "false")]:
        opener.press(key)
        expect(page.locator(".curves svg")).to_have_count(n_charts)
        expect(opener).to_have_attribute("aria-expanded", state)
        expect(opener).to_be_focused()


def test_keys_still_scroll_the_page_from_within_the_table(page):
    page.locator("#classes .opener").first.press("End")
    expect(page.locator("footer")).to_be_in_viewport()


def test_a_link_to_a_section_moves_the_focus_there(page):
    for link in page.locator("nav a").all():
        link.press("Enter")
        section = link.get_attribute("href")
        expect(page.locator(f"{section} h2").first).to_be_focused()
        page.keyboard.press("Tab")
        assert is_focused(page, section)


@pytest.mark.parametrize("link", ["#fix-pair > a", "#merges tbody a", "#classes tbody a"])
def test_a_link_to_the_matrix_moves_the_focus_to_its_panel(page, link):
    page.locator(link).first.press("Enter")
    expect(page.locator("#detail h3")).to_be_focused()
    expect(page.locator("#detail h3")).to_be_in_viewport()


def test_the_focus_stays_in_the_panel_as_its_content_changes(page):
    page.fill("#matrix-search", "0007")
    page.locator("#detail .item").first.press("Enter")
    expect(page.locator("#detail h3")).to_be_focused()
    page.locator("#detail .back").press("Enter")
    expect(page.locator("#groups h3")).to_be_focused()


@pytest.mark.parametrize(("section", "n_first"), [("#class-list", 15), ("#suspects", 10)])
def test_showing_more_rows_moves_the_focus_to_the_first_of_them(page, section, n_first):
    page.locator(f"{section} .more button").press("Enter")
    assert is_focused(page, f"{section} tbody tr:nth-child({n_first + 1})")


def test_arrows_walk_the_matrix_and_plus_zooms_it(page):
    names = page.evaluate("names")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "+"):
        page.locator("#matrix").press(key)
    assert heading(page) == [names[1], "taken for", names[2]]
    expect(page.locator("#in-view")).to_have_text("10 of 20 classes")
    expect(page.locator("#matrix")).to_be_focused()
