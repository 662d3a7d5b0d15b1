import re

from tools import reference


def test_the_committed_page_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `make reference`"
    assert reference.STUB.read_text(encoding="utf-8") == reference.stub(), "run `make reference`"


def test_each_link_within_the_page_leads_to_one_heading():
    page = reference.page()
    headings = re.findall(r"^#+ (.*)", page, re.MULTILINE)
    anchors = [re.sub(r"[^\w ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    links = set(re.findall(r"\]\(#(.*?)\)", page))
    assert "decisions-object" in links
    assert [link for link in links if anchors.count(link) != 1] == []


def test_a_class_whose_methods_all_get_sections_keeps_them():
    assert "#### metrics.Confusion.from_predictions" in reference.page()


def test_a_docstring_becomes_a_formula_a_table_and_an_example():
    docstring = (
        "Takes a <b> or `<b>`.\n\n    minimise |W|\n\n"
        "Parameters\n----------\nlow, high : of `|x|`,\n    in turn.\nk : a count.\n\n"
        "Examples\n--------\n>>> 1  # doctest: +SKIP\n1"
    )
    assert reference.prose(docstring) == [
        r"Takes a \<b> or `<b>`.",
        "```text\nminimise |W|\n```",
        "| parameter | meaning |\n|---|---|\n| `low`, `high` | of `\\|x\\|`, in turn. |\n| `k` | a count. |",
        "```pycon\n>>> 1\n1\n```",
    ]
