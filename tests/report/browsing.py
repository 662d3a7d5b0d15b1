"""A page to try in the browser, and ways to act on it and to look at it."""

import numpy as np
from scipy.special import softmax

from tests.support import drawn_from

PHONE = 390


def predictions(n_classes, n_rows=900, form="Topic_{:04}", sureness=4):
    probabilities = softmax(sureness * np.random.default_rng(0).normal(size=(n_rows, n_classes)), axis=1)
    names = np.array([form.format(code) for code in range(n_classes)])
    return names[drawn_from(probabilities)], probabilities, names


Y, PROBABILITIES, NAMES = predictions(20)
PREDICTED, TEXTS = NAMES[PROBABILITIES.argmax(axis=1)], np.array([f"text {row}" for row in range(900)])
LONG_NAME = "{:02}_balance_not_updated_after_transfer"


def cell_position(page, true, predicted):
    centre = """([down, across]) => {
        const { canvas, view, width } = explorer.matrix;
        const scale = canvas.getBoundingClientRect().width / width;
        return { x: scale * view.x(names.indexOf(across) + 0.5), y: scale * view.y(names.indexOf(down) + 0.5) };
    }"""
    return page.evaluate(centre, [str(true), str(predicted)])


def click_cell(page, true, predicted):
    page.locator("#matrix").click(position=cell_position(page, true, predicted))


def column(page, number, table="#classes"):
    return page.locator(f"{table} tbody td:nth-child({number})").all_text_contents()


def heading(page):
    """The names and words in the heading of the matrix's panel."""
    return page.locator("#detail h3 > *").all_text_contents()


def measures(page):
    titles, values = (page.locator(f"#detail {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(titles, values, strict=True))


def drawn_names(page):
    """What the matrix writes beside its rows, and above its columns: a list of lines for each class."""
    return page.evaluate("""() => {
        const { matrix } = explorer;
        const sides = { right: [], left: [], center: [] };
        const original = writeLines;
        writeLines = (pen, lines, x, y, align) => sides[align].push(lines);
        matrix.draw();
        writeLines = original;
        return [sides.right, [...sides.left, ...sides.center.slice(2)]];
    }""")


def cut_off(page, selector):
    """The texts of the visible elements that do not show all they hold, or that reach past a side of the screen."""
    return page.locator(selector).evaluate_all("""(nodes) => nodes.filter((node) => {
        const { left, right } = node.getBoundingClientRect();
        const isCut = node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1;
        return node.offsetParent && (isCut || left < 0 || right > innerWidth);
    }).map((node) => node.textContent)""")


def percent(share):
    """To one decimal, with a half rounded up as the page's script does."""
    return f"{int(1000 * share + 0.5 + 1e-9) / 10:.1f}%"
