"""A race in one line: its ratios to each peer, and its gap to the target of speed that it is furthest from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean, mean

from benchmarks.losses import is_of_speed
from benchmarks.rows import Row, bold, number, times

DEFAULT_TARGET = 2  # times faster than the peer, in a race that sets no target of speed
_OURSELVES = ("our ", "in memory", "one process", "one thread", "a new search")  # peers that the default is not for


@dataclass
class Summary:
    results: str
    accuracy: str
    target: str
    gap: float | None  # how many times faster we must become; a target that is met has 1 or less
    n_missed: int

    @property
    def rank(self) -> tuple[float, bool, float]:
        """Highest for missed targets of speed, then for other missed targets, and each by the gap."""
        return max(self.gap or 0, 1), self.n_missed > 0, self.gap or 0


def by_rival(rows: list[Row]) -> dict[str, list[Row]]:
    """Each peer's timed rows, from the first table that it stands in."""
    found: dict[str, list[Row]] = {}
    for row in rows:
        if row.rival and row.faster and (own := found.setdefault(row.rival, [row]))[0] is not row:
            own += [row] * (row.table == own[0].table)
    return {name: own for name, own in found.items() if not name.startswith("our ")} or found


def points_ahead(rows: list[Row]) -> str:
    """Our mean lead in accuracy, or nothing if no row has both sides' accuracy."""
    known = [row.points_ahead for row in rows if row.points_ahead is not None]
    return f"{round(mean(known), 1) + 0:+.1f}" if known else ""  # adding zero drops the sign of -0.0


def summarise(rows: list[Row]) -> Summary:
    rivals, verdicts = by_rival(rows), [is_met for row in rows for is_met in row.targets.values()]
    results = "; ".join(f"{name}: {_ratios(own)}" for name, own in rivals.items())
    accuracy = "; ".join(points_ahead(own) or "–" for own in rivals.values()).rstrip("–; ")
    gap, target = max(_gaps(rows), default=(None, ""))
    n_missed = verdicts.count(False)
    if verdicts and (gap is None or (n_missed and gap <= 1)):
        count = bold(f"{n_missed} of {len(verdicts)} missed") if n_missed else f"{len(verdicts)} met"
        target = "; ".join(filter(None, [target, count]))
    return Summary(
        results or "; ".join(row.headline for row in rows if row.headline),
        accuracy,
        target,
        gap,
        n_missed,
    )


def _ratios(rows: list[Row]) -> str:
    least, most = (pick(rows, key=lambda row: row.faster) for pick in (min, max))
    low, high = times(least.faster), times(most.faster)
    return "over " * least.is_peer_stopped + (low if low == high else f"{low.removesuffix('x')} to {high}")


def _gaps(rows: list[Row]) -> Iterator[tuple[float, str]]:
    """The gap to each target of speed, and the target with what was reached.

    A row that sums up a race without a ratio of its own stands for the geometric mean.
    """
    ratios = [row.faster for row in rows if row.faster]
    aims = [(row, target) for row in rows for target in row.targets if is_of_speed(target)]
    defaults = [(row, f"{DEFAULT_TARGET}x") for row in rows if row.faster and not row.peer_name.startswith(_OURSELVES)]
    for row, target in aims or defaults:
        amount = float(re.search(r"[\d.]+", target)[0])
        if target.endswith(" s"):
            if row.ours.seconds:
                yield row.ours.seconds / amount, f"{target} ({number(row.ours.seconds)} s)"
        elif ratios:
            faster, aim = row.faster or geometric_mean(ratios), amount if target.endswith("x") else 1 / amount
            yield aim / faster, f"{round(aim, 2):g}x ({times(faster)})"
