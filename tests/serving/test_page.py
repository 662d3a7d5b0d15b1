"""The page that describes the API, in headless Chromium."""

import json

import pandas as pd

import manyclass as mc
from tests.report.conftest import browser  # noqa: F401
from tests.serving.conftest import serving

MARKUP = "<img src=x onerror=alert(1)>"


def test_it_shows_the_columns_as_text_and_sends_the_example_with_no_other_server(browser, tmp_path):  # noqa: F811
    table = pd.DataFrame({MARKUP: [MARKUP, "plain"] * 20, "size": [1.5, 2.5, 3.5, 4.5] * 10})
    mc.save(mc.AutoClassifier("logistic", types={MARKUP: "category"}).fit(table, list("abab") * 10), tmp_path / "m")
    with serving(tmp_path / "m", MANYCLASS_TOKEN="sesame") as server, browser.new_page() as page:
        asked, errors = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(server.url)
        page.fill("#token", "sesame")
        page.press("#token", "Enter")
        page.click("#send")
        page.wait_for_selector("#answer:has-text('200')")
        assert json.loads(page.inner_text("#answer")[3:])["predictions"][0]["prediction"] == "a"
        assert page.locator("#keys td:first-child").all_inner_texts() == [MARKUP, "size"]
        assert (page.locator("img").count(), errors) == (0, [])
        assert all(url.startswith(server.url) for url in asked)
