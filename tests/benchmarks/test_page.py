import re

import pytest

from benchmarks import contents, losses, page, records
from benchmarks.rows import Row, Side
from benchmarks.summary import summarise
from benchmarks.tables import cells_of, tables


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


def _losses(rows):
    return "".join(listed(rows) for listed in (losses.slower, losses.less_accurate, losses.larger, losses.missed))


def test_a_win_has_nothing_in_bold():
    row = Row("letter", Side(1, 0.9, 10), Side(4, 0.8, 20), "rival").aiming(3, points=0)
    assert tables([row]).splitlines() == [
        "| data | peer | seconds | faster | accuracy, % | peak, MB | target |",
        "|---|---|---|---|---|---|---|",
        "| letter | rival | 1, 4 | 4.0x | 90.0, 80.0 | 10, 20 | 3x: met; as accurate: met |",
    ]
    assert _losses([row]) == ""


@pytest.mark.parametrize(
    ("row", "cell", "loss"),
    [
        (Row("letter", Side(2), Side(1), "rival"), "**0.50x**", "2.0x the time against rival (letter)"),
        (Row("letter", Side(accuracy=0.8), Side(accuracy=0.9)), "80.0, **90.0**", "10.0 points (letter)"),
        (Row("letter", Side(megabytes=2000), Side(megabytes=30)), "2,000, **30**", "2,000 MB to 30 (letter)"),
        (Row("letter", targets={"1 GB": False}), "**1 GB: missed**", '"1 GB" (letter)'),
    ],
)
def test_a_loss_is_bold_and_listed(row, cell, loss):
    assert cell in tables([row])
    assert _losses([row]) == loss


@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (Side(1.1), Side(1)),
        (Side(accuracy=0.896), Side(accuracy=0.9)),
        (Side(megabytes=40), Side(megabytes=1)),
        (Side(megabytes=1400), Side(megabytes=1000)),
    ],
)
def test_a_difference_within_noise_is_no_loss(ours, peer):
    row = Row("letter", ours, peer, "rival")
    assert "**" not in tables([row])
    assert _losses([row]) == ""


def test_a_race_names_its_worst_loss_to_a_peer_and_counts_the_others():
    rows = [Row(name, Side(seconds), Side(1), "rival") for name, seconds in {"a": 2, "b": 4, "c": 3, "d": 1}.items()]
    assert losses.slower(rows) == "4.0x the time against rival (b), and 2 more"


def _timed(faster, peer="rival"):
    return Row("letter", Side(1), Side(faster), peer)


@pytest.mark.parametrize(
    ("rows", "target", "gap"),
    [
        ([_timed(8).aiming(10), _timed(2).aiming(3)], "3x (2.0x)", 1.5),
        ([_timed(8), _timed(0.5)], "2x (0.50x)", 4),
        ([_timed(2), _timed(8), Row(targets={"8x": False})], "8x (4.0x)", 2),
        ([Row("letter", Side(30), targets={"15 s": False})], "15 s (30 s)", 2),
        ([Row(faster=0.25, targets={"within 2 times": False})], "0.5x (0.25x)", 2),
        ([_timed(4).aiming(2), Row(targets={"1 GB": False})], "2x (4.0x); **1 of 2 missed**", 0.5),
        ([_timed(0.5, "our `fit`"), Row(targets={"1 GB": True})], "1 met", None),
    ],
)
def test_a_races_gap_is_to_the_target_that_it_does_worst_against(rows, target, gap):
    found = summarise(rows)
    assert (found.target, found.gap) == (target, pytest.approx(gap))


def test_a_summary_has_one_range_for_each_peer():
    rows = [_timed(3, "scikit-learn sag, float32"), _timed(12, "scikit-learn lbfgs"), _timed(2, "fastText")]
    assert summarise(rows).results == "scikit-learn: 3.0 to 12x; fastText: 2.0x"


def test_the_page_opens_with_the_widest_gap_first():
    lines = page.Figures().overview().splitlines()[2:]
    gaps = [float(cell) for line in lines if (cell := line.split("|")[-2].strip(" *"))]
    missed = [gap for gap in gaps if gap > 1]
    assert len(gaps) > 20
    assert gaps[: len(missed)] == sorted(missed, reverse=True)


def test_the_page_stays_short():
    assert len(page.text().split()) < 6000


def test_a_stopped_peers_time_is_a_lower_bound():
    cells = cells_of(Row("letter", Side(1200), Side(24_000), is_peer_stopped=True))
    assert (cells["seconds"], cells["faster"]) == ("1,200, over 24,000", "over 20x")
