"""Rows as Markdown tables, with only the columns that they fill."""

from collections.abc import Callable

from benchmarks.losses import is_larger, is_less_accurate, is_slower
from benchmarks.rows import Row, bold, both, number, times


def cells_of(row: Row) -> dict[str, str]:
    """Each column's text. A loss in time, accuracy or memory is bold only if it is beyond noise."""
    ours, peer, over = row.ours, row.peer, "over " * row.is_peer_stopped
    return {
        "job": row.job,
        "data": row.data,
        "peer": row.peer_name,
        "seconds": _pair(ours.seconds, peer.seconds, number).replace(", ", f", {over}"),
        "faster": "" if row.faster is None else bold(over + times(row.faster), is_slower(row)),
        "accuracy, %": _pair(ours.accuracy, peer.accuracy, lambda own: f"{100 * own:.1f}", is_less_accurate(row)),
        "peak, MB": _pair(ours.megabytes, peer.megabytes, "{:,.0f}".format, is_larger(row)),
        **row.figures,
        "target": "; ".join(
            f"{target}: met" if is_met else bold(f"{target}: missed") for target, is_met in row.targets.items()
        ),
    }


def _pair(ours: float | None, peer: float | None, shown: Callable, is_loss: bool = False) -> str:
    return f"{shown(ours)}, {bold(shown(peer))}" if is_loss else both(ours, peer, shown).replace("**", "")


def tables(rows: list[Row]) -> str:
    """One table for each caption."""
    captions = dict.fromkeys(row.table for row in rows)
    return "\n\n".join(
        f"{caption}\n\n{table([cells_of(row) for row in rows if row.table == caption])}".lstrip()
        for caption in captions
    )


def table(rows: list[dict[str, str]]) -> str:
    names = dict.fromkeys(name for row in rows for name in row)
    names = sorted((name for name in names if any(row.get(name) for row in rows)), key=lambda name: name == "target")
    lines = [names, *([row.get(name, "") for name in names] for row in rows)]
    head, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
    return "\n".join([head, "|---" * len(names) + "|", *body])
