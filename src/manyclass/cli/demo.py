"""`manyclass demo`"""

import contextlib
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyclass.cli import console
from manyclass.cli.evaluate import evaluate
from manyclass.cli.predict import predict
from manyclass.cli.train import train
from manyclass.workflows.options import checked_page

if TYPE_CHECKING:
    import polars as pl

_SHOWN = 5  # rows


def demo(
    context: typer.Context,
    report: Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Write the digits' HTML report.")] = None,
) -> None:
    """Train, predict and evaluate on sample data. That is a generated table of mixed columns, and then the handwritten
    digits that ship with scikit-learn. Only the report is kept.

    manyclass demo --report page.html
    """
    from manyclass.cli.demo_data import digits, expenses

    checked_page(report, False, [])
    claims = expenses()
    console.say(
        "Expense claims, invented from a fixed seed: dates, numbers, categories, short texts and missing values."
    )
    shown = [["" if cell is None else str(cell) for cell in row] for row in claims.head(_SHOWN).rows()]
    console.say_table([claims.columns, *shown], "<><<<")
    _walk_through(context, claims, Path("expenses.model"), "account")
    console.say()
    console.say("Handwritten digits from scikit-learn: 8 x 8 pixels, a column each.")
    _walk_through(context, digits(), Path("digits.model"), "digit", report)


def _walk_through(
    context: typer.Context, table: "pl.DataFrame", model: Path, label: str, report: Path | None = None
) -> None:
    """Split the table, and run the three verbs on it in a temporary folder."""
    from sklearn.model_selection import train_test_split

    known, new = train_test_split(range(len(table)), test_size=0.25, stratify=table[label].to_list(), random_state=0)
    page = report and report.resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, rows in (("train.csv", known), ("test.csv", new), ("new.csv", new[:_SHOWN])):
            table[rows].write_csv(name)
        _announce(f"train train.csv --label {label} -o {model}" + (f" --report {report}" if report else ""))
        train(context, ["train.csv"], label=[label], output=model, report=page)
        _announce(f"predict {model} new.csv --keep {label}")
        predict(model, ["new.csv"], keep=[label])
        _announce(f"evaluate {model} test.csv")
        evaluate(model, ["test.csv"])


def _announce(command: str) -> None:
    console.say()
    console.say(f"$ manyclass {command}")
    sys.stdout.flush()
