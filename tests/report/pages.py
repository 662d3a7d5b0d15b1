"""Reading a page without a browser."""

import html
import json
import re


def data_of(page):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page, re.S)[1])


def text_of(page, section=None):
    """What the template wrote, without tags."""
    pattern = rf'<section id="{section}".*?</section>' if section else r"<body>.*</footer>"
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.search(pattern, page, re.S)[0])).split())


def code_of(page, part):
    """The blocks of code from the element with this id to the end of its fix or its section.

    Each comes with the name of the file that it is the content of, if any.
    """
    element = re.search(rf'id="{part}".*?</{"li" if part.startswith("fix-") else "section"}>', page, re.S)[0]
    blocks = re.findall(r'<div class="code"(?: data-file="(.*?)")?><code.*?>(.*?)</code>', element, re.S)
    return [(html.unescape(re.sub(r"</?span>", "", code)), html.unescape(file)) for file, code in blocks]


def cells_of(page):
    data = data_of(page)
    names, matrix = data["names"], data["matrix"]
    cells = zip(matrix["down"], matrix["across"], matrix["counts"], strict=True)
    return {(names[down], names[across]): count for down, across, count in cells}


def rows_of(page):
    """By number: the text, the true class and the predicted one."""
    data = data_of(page)
    columns = zip(*(data["rows"][key] for key in ("number", "text", "truth", "predicted")), strict=True)
    return {number: (text, data["names"][true], data["names"][taken]) for number, text, true, taken in columns}
