"""Which differences from a peer are beyond noise, and a race's losses in a line."""

import re
from collections.abc import Callable

from benchmarks.rows import Row, times

SLOWER_SHARE = 0.15  # of the peer's time
POINTS = 0.5  # about the standard error of an accuracy of 90% on 3,000 test rows
MEMORY_FACTOR, MEGABYTES = 1.5, 50


def is_slower(row: Row) -> bool:
    return row.faster is not None and not row.is_peer_stopped and 1 / row.faster > 1 + SLOWER_SHARE


def is_less_accurate(row: Row) -> bool:
    return (row.points_ahead or 0) < -POINTS


def is_larger(row: Row) -> bool:
    ours, peer = row.ours.megabytes, row.peer.megabytes
    return ours is not None and peer is not None and ours > max(MEMORY_FACTOR * peer, peer + MEGABYTES)


def slower(rows: list[Row]) -> str:
    return _listed(rows, is_slower, lambda row: row.faster, lambda row: f"{times(1 / row.faster)} the time")


def less_accurate(rows: list[Row]) -> str:
    return _listed(rows, is_less_accurate, lambda row: row.points_ahead, lambda row: f"{-row.points_ahead:.1f} points")


def larger(rows: list[Row]) -> str:
    def amounts(row: Row) -> str:
        return f"{row.ours.megabytes:,.0f} MB to {row.peer.megabytes:,.0f}"

    return _listed(rows, is_larger, lambda row: row.peer.megabytes - row.ours.megabytes, amounts)


def missed(rows: list[Row]) -> str:
    """The missed targets, but for those of speed."""

    def names(row: Row) -> str:
        return " and ".join(f'"{name}"' for name, is_met in row.targets.items() if not (is_met or is_of_speed(name)))

    return _listed(rows, lambda row: bool(names(row)), lambda row: 0, names)


def is_of_speed(target: str) -> bool:
    return bool(re.fullmatch(r"[\d.]+(x| s)|within [\d.]+ times", target))


def _listed(rows: list[Row], is_lost: Callable, rank: Callable, shown: Callable) -> str:
    """For each peer, the worst loss and the count of the others."""
    by_peer: dict[str, list[Row]] = {}
    for row in sorted(filter(is_lost, rows), key=rank):
        by_peer.setdefault(row.rival, []).append(row)
    return "; ".join(
        shown(worst) + _about(worst) + (f", and {len(others)} more" if others else "")
        for worst, *others in by_peer.values()
    )


def _about(row: Row) -> str:
    caption = row.table[:1].lower() + row.table[1:-1] if row.table.endswith(":") else ""
    case = ", ".join(filter(None, [row.job or caption, row.data]))
    return (f" against {row.rival}" if row.rival else "") + (f" ({case})" if case else "")
