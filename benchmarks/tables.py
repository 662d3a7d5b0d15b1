"""Rows as Markdown tables, with only the columns that they fill."""

from benchmarks.rows import Row, bold, both, times

_NOISE = 2  # megabytes


def cells_of(row: Row) -> dict[str, str]:
    ours, peer, over = row.ours, row.peer, "over " * row.is_peer_stopped
    seconds = both(ours.seconds, peer.seconds).replace(", ", f", {over}")
    peaks = both(ours.megabytes, peer.megabytes, "{:,.0f}".format)
    return {
        "job": row.job,
        "data": row.data,
        "peer": row.peer_name,
        "seconds": seconds,
        "faster": "" if row.faster is None else bold(over + times(row.faster), row.faster < 1),
        "accuracy, %": both(ours.accuracy, peer.accuracy, lambda share: f"{100 * share:.1f}", is_more_better=True),
        "peak, MB": peaks if abs((ours.megabytes or 0) - (peer.megabytes or 0)) > _NOISE else peaks.replace("**", ""),
        **row.figures,
        "target": "; ".join(
            f"{target}: met" if is_met else bold(f"{target}: missed") for target, is_met in row.targets.items()
        ),
    }


def losses_of(row: Row) -> str:
    """What is bold in the row, after what the row is about; or nothing."""
    cells = cells_of(row)
    cells["target"] = " and ".join(bold(f"{target}: missed") for target, is_met in row.targets.items() if not is_met)
    if "**" in cells["seconds"]:
        del cells["faster"]
    elif cells["faster"] and "x: missed" in cells["target"]:
        cells["target"] = f"{cells['faster']} faster; {cells['target']}"
    lost = "; ".join(f"{name}: {cell}".removeprefix("target: ") for name, cell in cells.items() if "**" in cell)
    about = ", ".join(filter(None, [row.job, row.data, row.peer_name and f"against {row.peer_name}"]))
    return lost and f"{about} | {lost}"


def tables(rows: list[Row]) -> str:
    captions = dict.fromkeys(row.table for row in rows)
    return "\n\n".join(
        f"{caption}\n\n{_table([cells_of(row) for row in rows if row.table == caption])}".lstrip()
        for caption in captions
    )


def _table(rows: list[dict[str, str]]) -> str:
    names = dict.fromkeys(name for row in rows for name in row)
    names = sorted((name for name in names if any(row.get(name) for row in rows)), key=lambda name: name == "target")
    lines = [names, *([row.get(name, "") for name in names] for row in rows)]
    head, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
    return "\n".join([head, "|---" * len(names) + "|", *body])
