"""Sections, classes, cells and pairs have addresses, and Back and Forward move between them."""

from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import manyclass as mc
from tests.report.browsing import NAMES, click_cell, heading
from tests.support import AWKWARD_NAMES

A, B = NAMES[:2]


def address(page):
    return "#" + urlsplit(page.url).fragment


def test_back_and_forward_retrace_the_links(page):
    page.click("nav a:text-is('Merges')")
    assert address(page) == "#merges"
    link = page.locator("#merges tbody a").nth(3)
    link.click()
    pair = heading(page)
    page.locator("#detail h3 a").first.click()
    assert (address(page), heading(page)) == (f"#class={pair[0]}", pair[:1])

    page.go_back()
    assert heading(page) == pair
    page.go_back()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()
    page.go_back()
    expect(page.locator("h1")).to_be_in_viewport()
    expect(page.locator("#detail")).to_be_hidden()

    page.go_forward()
    page.go_forward()
    assert heading(page) == pair
    expect(page.locator("#detail h3")).to_be_in_viewport()


def test_a_clicked_cell_has_an_address_that_survives_a_reload(page):
    click_cell(page, A, B)
    assert address(page) == f"#cell={A}&cell={B}"
    page.reload()
    assert heading(page) == [A, "taken for", B]


@pytest.mark.parametrize(
    ("wanted", "shown"),
    [
        ("#suspects", "#suspects h2"),
        ("#confusion", "#confusion h2"),
        (f"#class={A}", f"#detail h3:has([title={A}])"),
        (f"#pair={A}&pair={B}", "#detail h3 :text('mixed up with')"),
        (f"#cell={A}&cell=absent", "#detail h3:text('no such class')"),
        (f"#cell={A}", "#detail h3:text('no such class')"),
    ],
)
def test_an_address_opens_its_place_whether_loaded_or_typed(opened, plain_html, wanted, shown):
    expect(opened(plain_html, address=wanted).locator(shown)).to_be_in_viewport()
    page = opened(plain_html)
    page.goto(page.url + wanted)
    expect(page.locator(shown)).to_be_in_viewport()


def test_an_unknown_address_leaves_the_page_at_its_top(opened, plain_html):
    expect(opened(plain_html, address="#%E0%nothing=1").locator("h1")).to_be_in_viewport()


def test_a_run_of_arrow_keys_takes_one_step_back(page):
    click_cell(page, A, B)
    for key in ("ArrowDown", "ArrowRight", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    true, predicted = page.evaluate("explorer.matrix.selected.flatMap((cell) => [names[cell.row], names[cell.column]])")
    assert address(page) == f"#cell={true}&cell={predicted}" != f"#cell={A}&cell={B}"
    page.go_back()
    assert heading(page) == [A, "taken for", B]


def test_awkward_names_have_addresses_too(opened):
    names = np.array([*AWKWARD_NAMES, "a&pair=b #c", "50% +1"])
    html = mc.Report.from_predictions(np.tile(names, 4), np.r_[names, names, np.roll(names, 1), names]).html
    page = opened(html)
    for link in page.locator("#merges tbody a").all():
        first, second = link.locator(".name").all_text_contents()
        link.click()
        page.reload()
        assert heading(page) == [first, "mixed up with", second]
