"""docs/benchmarks.md, from the races' docstrings and records, and the prose in `page.md.jinja`."""

import re
from pathlib import Path

from jinja2 import StrictUndefined, Template

from benchmarks import contents, records
from benchmarks.rows import bold
from benchmarks.tables import losses_of, tables

DOCS = Path(__file__).parents[1] / "docs"
PAGE, CHART = "benchmarks.md", "benchmarks.svg"


def all_records() -> dict[str, records.Record]:
    return {race: record for race in contents.races() if (record := records.read(race))}


def text() -> str:
    found, machines = all_records(), []
    for record in found.values():
        if record.machine not in machines:
            machines.append(record.machine)
    races = {race: _race(race, found.get(race), machines) for race in contents.races()}
    source = (Path(__file__).parent / "page.md.jinja").read_text(encoding="utf-8")
    template = Template(source, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    return template.render(
        races=races, sections=contents.sections(), targets=contents.MAIN_TARGETS, machines=machines, chart=CHART
    )


def write() -> Path:
    from benchmarks.chart import draw

    folder = DOCS if records.folder() == records.COMMITTED else records.folder()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / PAGE).write_text(text(), encoding="utf-8")
    draw(all_records(), folder / CHART)
    return folder / PAGE


def _race(race: str, record: records.Record | None, machines: list[dict]) -> dict:
    title, method = contents.title_and_method(race)
    rows, anchor = record.rows if record else [], re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
    headlines = [(row.headline, all(row.targets.values())) for row in rows if row.headline]
    return {
        "title": title,
        "link": f"[{title}](#{anchor})",
        "method": method,
        "record": record,
        "machine": record and machines.index(record.machine) + 1,
        "tables": tables(rows),
        "losses": [lost for row in rows if (lost := losses_of(row))],
        "headline": "; ".join(bold(headline, not is_met) for headline, is_met in headlines) or "not measured",
        "verdict": "" if not headlines else "met" if all(is_met for _, is_met in headlines) else bold("missed"),
    }
