"""`manyclass compare`"""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyclass.cli import console
from manyclass.cli.options.common import Encoder, Json, Label, ModelThreads, NoRows, Report
from manyclass.cli.options.reading import DETECTED, Data, Reading
from manyclass.io.source import Source
from manyclass.utils.errors import counted
from manyclass.workflows.options import checked_page

if TYPE_CHECKING:
    from manyclass.metrics import Comparison

_MAX_SHOWN = 10


def compare(
    first: Annotated[Path, typer.Argument(metavar="MODEL", help="The model to measure from, such as the old one.")],
    second: Annotated[Path, typer.Argument(metavar="MODEL", help="The other.")],
    data: Data,
    as_json: Json = False,
    label: Label = None,
    report: Report = None,
    no_rows: NoRows = False,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    reading: Reading = DETECTED,
) -> None:
    """Tell whether the second model is better than the first on the same labelled rows, and for which classes."""
    from manyclass.metrics.comparison import comparison_notes
    from manyclass.workflows import comparing
    from manyclass.workflows.scoring import ModelFile

    source, page = Source(data, reading), checked_page(report, no_rows, [first, second, *data])
    with console.showing_progress():
        one, other = (ModelFile.load(path, embeddings, threads, for_prediction=True) for path in (first, second))
        result, names = comparing.compare(one, other, source, label, page), comparing.model_names(one, other)
    console.note(*comparison_notes(result, *names))
    if as_json:
        print(json.dumps(_plain(result)))
    else:
        _say_comparison(result, names, str(source))
    if report:
        console.note(f"Wrote {report}.")


def _changed_cells(result: "Comparison") -> list[tuple[Any, Any, int]]:
    """The true class, the predicted one and the change in rows of each cell, greatest change first."""
    cells, names = result.matrix.tocoo(), result.classes
    found = zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True)
    return [(names[true], names[taken], rows) for true, taken, rows in sorted(found, key=lambda cell: -abs(cell[2]))]


def _plain(result: "Comparison") -> dict[str, Any]:
    """The comparison for JSON."""
    fields = {own.name: getattr(result, own.name) for own in dataclasses.fields(result) if own.repr}
    cells = [{"true": true, "predicted": taken, "difference": rows} for true, taken, rows in _changed_cells(result)]
    changes = {name: vars(value) for name, value in fields.items() if dataclasses.is_dataclass(value)}
    return fields | changes | {"per_class": list(map(vars, result.per_class)), "matrix": cells}


def _say_comparison(result: "Comparison", names: tuple[str, str], data: str) -> None:
    from manyclass.metrics.comparison import verdict

    first, second = map(console.short, names)
    lines = [("", first, second, "difference", "95% interval")]
    measures = ("accuracy", result.accuracy, ".2%"), ("macro-F1", result.macro_f1, ".4f")
    for name, own, form in (*measures, ("log-loss", result.log_loss, ".4f")):
        if own:
            interval = "" if own.low is None else f"{own.low:+{form}} to {own.high:+{form}}"
            lines.append((name, f"{own.first:{form}}", f"{own.second:{form}}", f"{own.difference:+{form}}", interval))
    console.say(f"On {counted(result.rows, 'row')} of {data}:")
    console.say_table(lines, "<>>>>")
    console.say()
    changed = f"{second} fixes {counted(result.fixed, 'row')} and breaks {result.broken:,}"
    console.say(f"{changed}; McNemar's test gives p = {result.p_value:.2g}.")
    console.say(verdict(result, first, second))
    header = "class", "rows", "recall before", "after", "rows right"
    for heading, changes, sign in (("gained", result.per_class, 1), ("lost", result.per_class[::-1], -1)):
        rows = [
            (console.short(c.label), f"{c.rows:,}", f"{c.first_recall:.2f}", f"{c.second_recall:.2f}", f"{gain:+,}")
            for c in changes[:_MAX_SHOWN]
            if sign * (gain := c.fixed - c.broken) > 0
        ]
        console.say_section(f"Classes that {heading}:", rows, "<>>>>", header)
    mistakes = [cell for cell in _changed_cells(result) if cell[0] != cell[1]][:_MAX_SHOWN]
    cells = [(console.short(true), console.short(taken), f"{count:+,}") for true, taken, count in mistakes]
    console.say_section("Mistakes that changed most:", cells, "<<>", ("class", "taken for", "rows"))
