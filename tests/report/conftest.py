import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import manyclass as mc
from tests.cli.conftest import cli  # noqa: F401
from tests.report.browsing import PROBABILITIES, TEXTS, Y

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    """A browser that MANYCLASS_CHROMIUM names must start; without that, none is no failure."""
    path = os.environ.get("MANYCLASS_CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("chromium is not on the PATH, and MANYCLASS_CHROMIUM is not set")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page from a file. The test fails if the page logs anything, throws, or asks for another resource."""
    complaints, contexts = [], []

    def open_page(html, width=1280, address=""):
        path = tmp_path / f"{len(contexts)}.html"
        path.write_bytes(html.encode())
        contexts.append(browser.new_context(viewport={"width": width, "height": 844}, offline=True))
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.fixture(scope="session")
def plain_html():
    return mc.Report.from_predictions(Y, PROBABILITIES, X=TEXTS).html


@pytest.fixture
def page(opened, plain_html):
    return opened(plain_html)
