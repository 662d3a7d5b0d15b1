"""The results of `compare`, for people and as JSON."""

import dataclasses
from typing import Any

from manyclass.cli import console
from manyclass.metrics import Comparison, Disagreement, SetComparison
from manyclass.metrics.comparison import Change, comparison_notes, verdict
from manyclass.metrics.set_comparison import set_verdict
from manyclass.utils.errors import counted

Result = Comparison | SetComparison | Disagreement

_MAX_SHOWN = 10


def notes_on(result: Result, names: tuple[str, str]) -> list[str]:
    if isinstance(result, Disagreement):
        return [
            "No row has a label, so this shows only where the models differ. Label those rows to see which is right."
        ]
    return comparison_notes(result, *names) if isinstance(result, Comparison) else []


def say_result(result: Result, names: tuple[str, str], data: str) -> None:
    first, second = map(console.short, names)
    console.say(f"On {counted(result.rows, 'row')} of {data}:")
    if isinstance(result, Comparison):
        _say_comparison(result, first, second)
    elif isinstance(result, SetComparison):
        _say_set_comparison(result, first, second)
    else:
        _say_disagreement(result, first, second)


def _changed_cells(result: Comparison) -> list[tuple[Any, Any, int]]:
    """The true class, the predicted one and the change in rows of each cell, greatest change first."""
    cells, names = result.matrix.tocoo(), result.classes
    found = zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True)
    return [(names[true], names[taken], rows) for true, taken, rows in sorted(found, key=lambda cell: -abs(cell[2]))]


def as_plain(result: Result) -> dict[str, Any]:
    """The result for JSON."""
    if not isinstance(result, Comparison):
        return dataclasses.asdict(result)
    fields = {own.name: getattr(result, own.name) for own in dataclasses.fields(result) if own.repr}
    cells = [{"true": true, "predicted": taken, "difference": rows} for true, taken, rows in _changed_cells(result)]
    changes = {name: vars(value) for name, value in fields.items() if dataclasses.is_dataclass(value)}
    return fields | changes | {"per_class": list(map(vars, result.per_class)), "matrix": cells}


def _say_comparison(result: Comparison, first: str, second: str) -> None:
    scores = ("macro-F1", result.macro_f1, ".4f"), ("log-loss", result.log_loss, ".4f")
    _say_changes(first, second, ("accuracy", result.accuracy, ".2%"), *scores)
    changed = f"{second} fixes {counted(result.fixed, 'row')} and breaks {result.broken:,}"
    console.say(f"{changed}; McNemar's test gives p = {result.p_value:.2g}.")
    console.say(verdict(result, first, second))
    rows = [
        (own.label, own.rows, own.first_recall, own.second_recall, own.fixed - own.broken) for own in result.per_class
    ]
    _say_gains("Classes", ("class", "rows", "recall before", "after", "rows right"), list(rows))
    mistakes = [cell for cell in _changed_cells(result) if cell[0] != cell[1]][:_MAX_SHOWN]
    cells = [(console.short(true), console.short(taken), f"{count:+,}") for true, taken, count in mistakes]
    console.say_section("Mistakes that changed most:", cells, "<<>", ("class", "taken for", "rows"))


def _say_changes(first: str, second: str, *measures: tuple[str, Change | None, str]) -> None:
    """Print a table of measures, each given with its name and its format."""
    lines = [("", first, second, "difference", "95% interval")]
    for name, own, form in measures:
        if own:
            interval = "" if own.low is None else f"{own.low:+{form}} to {own.high:+{form}}"
            lines.append((name, f"{own.first:{form}}", f"{own.second:{form}}", f"{own.difference:+{form}}", interval))
    console.say_table(lines, "<>>>>")
    console.say()


def _say_gains(noun: str, header: tuple[str, ...], rows: list[tuple[object, int, float, float, int]]) -> None:
    """Print the classes that gained most and that lost most. `rows` come greatest gain first."""
    for way, ordered, sign in (("gained", rows, 1), ("lost", rows[::-1], -1)):
        cells = [
            (console.short(label), f"{count:,}", f"{before:.2f}", f"{after:.2f}", f"{gain:+,}")
            for label, count, before, after, gain in ordered
            if sign * gain > 0
        ]
        heading = f"{noun} that {way}" + f" ({len(cells):,} in all)" * (len(cells) > _MAX_SHOWN)
        console.say_section(f"{heading}:", cells[:_MAX_SHOWN], "<>>>>", header)


def _say_set_comparison(result: SetComparison, first: str, second: str) -> None:
    scores = ("micro-F1", result.micro_f1, ".4f"), ("macro-F1", result.macro_f1, ".4f")
    _say_changes(first, second, *scores, ("subset accuracy", result.subset_accuracy, ".2%"))
    console.say(set_verdict(result, first, second))
    rows = [(own.label, own.rows, own.first_f1, own.second_f1, own.fewer_mistakes) for own in result.per_class]
    _say_gains("Labels", ("label", "rows", "F1 before", "after", "fewer mistakes"), list(rows))


def _say_disagreement(result: Disagreement, first: str, second: str) -> None:
    def cell(prediction: object) -> str:
        return console.short(", ".join(prediction) or "-" if isinstance(prediction, tuple) else prediction)

    console.say(f"The predictions differ on {counted(result.differing, 'row')} ({result.differing / result.rows:.2%}).")
    rows = [
        (cell(own.first), cell(own.second), f"{own.rows:,}", ", ".join(map(str, own.examples)))
        for own in result.pairs[: 2 * _MAX_SHOWN]
    ]
    console.say_section("Commonest differences:", rows, "<<><", (first, second, "rows", "such as"))
