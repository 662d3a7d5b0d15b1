"""docs/benchmarks.md, from the races' records and the prose in `page.md.jinja`; and one race's record in full."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from jinja2 import StrictUndefined, Template

from benchmarks import contents, losses, records, summary
from benchmarks.rows import Row, bold, times
from benchmarks.tables import cells_of, table, tables

DOCS = Path(__file__).parents[1] / "docs"
PAGE, CHART = "benchmarks.md", "benchmarks.svg"
_NOT_MEASURED = "Not measured."


class Figures:
    """What the template can ask of the records. A race without a record has no rows."""

    def __init__(self) -> None:
        self.records = {race: record for race in contents.races() if (record := records.read(race))}

    def rows(self, race: str) -> list[Row]:
        return self.records[race].rows if race in self.records else []

    def overview(self) -> str:
        """A line for each race that times a peer or has a target, the widest gap first."""
        found = {race: summary.summarise(record.rows) for race, record in self.records.items()}
        lines = [
            {
                "job": f"{contents.title_and_method(race)[0]} (`{race}`)",
                "times faster than the peer": own.results,
                "accuracy": own.accuracy,
                "target (reached)": own.target,
                "gap": "" if own.gap is None else bold(f"{own.gap:.{1 + (own.gap < 2)}f}", own.gap > 1),
            }
            for race, own in sorted(found.items(), key=lambda item: item[1].rank, reverse=True)
            if own.results or own.target
        ]
        return table(lines)

    def lost(self, listed: Callable[[list[Row]], str]) -> str:
        lines = [f"- `{race}`: {own}." for race, record in self.records.items() if (own := listed(record.rows))]
        return "\n".join(lines) or "None."

    def brief(self, race: str, *columns: str, where: str = "", part: int = 0) -> str:
        """Some columns of one of a race's tables, for the rows whose job and data match the pattern `where`."""
        cells = [{name: own.get(name, "") for name in columns} for own in self._cells(race, where, part)]
        return table(cells) if cells else _NOT_MEASURED

    def whole(self, race: str, *left_out: str, part: int = 0) -> str:
        """One of a race's tables, without its targets."""
        names = dict.fromkeys(name for own in self._cells(race, "", part) for name in own)
        return self.brief(race, *(name for name in names if name not in ("target", *left_out)), part=part)

    def span(self, race: str, *columns: str, where: str = "", part: int = 0) -> str:
        """From the least to the greatest cell of some columns, by the first number in each."""
        cells = [own[name] for own in self._cells(race, where, part) for name in columns if own.get(name)]
        cells.sort(key=lambda cell: float(re.search(r"-?[\d.]+", cell.replace(",", ""))[0]))
        return " to ".join(dict.fromkeys(cells[:1] + cells[-1:])) or "(not measured)"

    def crossed(self, race: str) -> str:
        """The ratios of a race as jobs by data, the job with the worst first."""
        lines: dict[str, dict[str, str]] = {}
        for row in sorted(self.rows(race), key=lambda row: row.faster):
            line = lines.setdefault(row.job, {"job": row.job} | {own.data: "" for own in self.rows(race)})
            line[row.data] = bold(times(row.faster), losses.is_slower(row))
            line[row.data] += "" if row.points_ahead is None else f" ({row.points_ahead:+.1f})"
        return table(list(lines.values())) if lines else _NOT_MEASURED

    def machines(self) -> str:
        return "; ".join(sorted({_described(record.machine) for record in self.records.values()}))

    def _cells(self, race: str, where: str, part: int) -> Iterable[dict[str, str]]:
        rows = self.rows(race)
        caption = list(dict.fromkeys(row.table for row in rows))[part : part + 1]
        return [cells_of(row) for row in rows if row.table in caption and re.search(where, f"{row.job} {row.data}")]


def text() -> str:
    source = (Path(__file__).parent / "page.md.jinja").read_text(encoding="utf-8")
    template = Template(source, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    return template.render(figures=Figures(), losses=losses, default_target=summary.DEFAULT_TARGET, chart=CHART)


def write() -> Path:
    from benchmarks.chart import draw

    folder = DOCS if records.folder() == records.COMMITTED else records.folder()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / PAGE).write_text(text(), encoding="utf-8")
    draw(Figures().records, folder / CHART)
    return folder / PAGE


def in_full(race: str) -> str:
    """A race's method, all its tables, and the machine and packages that they were taken with."""
    title, method = contents.title_and_method(race)
    if not (record := records.read(race)):
        return f"# {title}\n\n{method}\n\n{_NOT_MEASURED}"
    packages = ", ".join(f"{name} {version}" for name, version in record.machine["packages"].items())
    return f"# {title}\n\n{method}\n\n{tables(record.rows)}\n\nOn {_described(record.machine)}, with {packages}."


def _described(machine: dict) -> str:
    return f"{machine['processor']}, {machine['cores']} cores, {machine['instructions']}"
