import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from manyclass.data.frames import table_of
from manyclass.report.drift_page import StrangestRows, drift_page
from tests.support import AWKWARD_NAMES


@pytest.fixture(scope="module")
def awkward_page():
    """Every class, category and row, and the column's name, tries to break the page."""
    names = [*AWKWARD_NAMES, "a_long_name_for_a_class_that_has_no_spaces_in_it_anywhere"]
    cells, column = np.resize(np.array(names, object), 900), AWKWARD_NAMES[1]
    model = mc.AutoClassifier("logistic", types={column: "category"}).fit(pd.DataFrame({column: cells}), cells)
    new = model.validate(pd.DataFrame({column: [*cells[:90], *names[:1] * 300, *[f"new {names[0]}"] * 100]}))
    (strangest := StrangestRows()).add(new, np.zeros(len(new)))
    return drift_page(mc.drift(model, new), strangest.rows, names[0], names[1])


@pytest.mark.parametrize("width", [390, 1280])
def test_users_text_stays_text_and_every_figure_is_on_the_screen(opened, awkward_page, width):
    page = opened(awkward_page, width)
    assert page.evaluate("window.wasRun") is None
    assert AWKWARD_NAMES[0] in page.locator("#class-shares").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    edges = page.locator(".pair b").evaluate_all("figures => figures.map(own => own.getBoundingClientRect().right)")
    assert len(edges) > 15
    assert max(edges) < width


def test_the_strangest_rows_are_the_least_familiar_of_all_batches_without_copies():
    strangest = StrangestRows()
    for batch in range(3):
        texts = [f"row {batch} {row // 2}" for row in range(60)]
        strangest.add(table_of(texts), np.arange(60) // 2 + batch / 10)
    assert [row.text for row in strangest.rows] == [f"row {batch} {at}" for at in range(7) for batch in range(3)][:20]
