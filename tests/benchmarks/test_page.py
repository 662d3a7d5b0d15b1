import re

import pytest

from benchmarks import contents, page, records
from benchmarks.rows import Row, Side
from benchmarks.tables import cells_of, losses_of, tables


@pytest.fixture(autouse=True)
def committed_records(monkeypatch):
    monkeypatch.delenv("MANYCLASS_RESULTS", raising=False)


def test_the_committed_page_is_what_the_records_generate():
    assert (page.DOCS / page.PAGE).read_text(encoding="utf-8") == page.text(), "run `python -m benchmarks --page-only`"


def test_every_record_has_its_race_and_every_race_its_method():
    assert {path.stem for path in records.COMMITTED.glob("*")} <= set(contents.races())
    assert [race for race in contents.races() if not contents.title_and_method(race)[1]] == []


def test_links_into_the_page_find_their_headings():
    text = page.text()
    anchors = [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)]
    others = "".join(
        path.read_text(encoding="utf-8") for path in [*page.DOCS.rglob("*.md"), page.DOCS / "../README.md"]
    )
    assert len(set(anchors)) == len(anchors)
    assert {*re.findall(r"benchmarks\.md#([\w-]+)", others), *re.findall(r"\]\(#([\w-]+)", text)} <= set(anchors)


def test_a_win_has_nothing_in_bold():
    row = Row("letter", Side(1, 0.9, 10), Side(4, 0.8, 20), "rival").aiming(3, points=0)
    assert tables([row]).splitlines() == [
        "| data | peer | seconds | faster | accuracy, % | peak, MB | target |",
        "|---|---|---|---|---|---|---|",
        "| letter | rival | 1, 4 | 4.0x | 90.0, 80.0 | 10, 20 | 3x: met; as accurate: met |",
    ]
    assert losses_of(row) == ""


@pytest.mark.parametrize(
    ("row", "loss"),
    [
        (Row("letter", Side(2), Side(1)), "seconds: 2, **1**"),
        (Row("letter", Side(accuracy=0.8), Side(accuracy=0.9)), "accuracy, %: 80.0, **90.0**"),
        (Row("letter", Side(megabytes=2000), Side(megabytes=30)), "peak, MB: 2,000, **30**"),
        (Row("letter", Side(1), Side(2)).aiming(3), "**3x: missed**"),
        (Row("letter", figures={"ECE": "0.2, **0.1**"}), "ECE: 0.2, **0.1**"),
    ],
)
def test_a_loss_is_bold_and_listed(row, loss):
    assert loss in losses_of(row)
    assert loss[loss.index("**") :] in tables([row])


def test_a_stopped_peers_time_is_a_lower_bound():
    cells = cells_of(Row("letter", Side(1200), Side(24_000), is_peer_stopped=True))
    assert (cells["seconds"], cells["faster"]) == ("1,200, over 24,000", "over 20x")
