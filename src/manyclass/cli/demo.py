"""`manyclass demo`"""

import contextlib
import sys
import tempfile
from pathlib import Path

import typer

from manyclass.cli import console
from manyclass.cli.evaluate import evaluate
from manyclass.cli.options.common import Report
from manyclass.cli.predict import predict
from manyclass.cli.train import train
from manyclass.workflows.options import checked_page


def demo(context: typer.Context, report: Report = None) -> None:
    """Run the whole job on the handwritten digits that ship with scikit-learn."""
    import polars as pl
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    digits = load_digits()
    table = pl.DataFrame(digits.data.astype(int), schema=digits.feature_names).with_columns(digit=digits.target)
    known, new = train_test_split(range(len(table)), test_size=0.25, stratify=digits.target, random_state=0)
    checked_page(report, False, [])
    model, page = Path("digits.model"), report and report.resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, rows in (("train.csv", known), ("test.csv", new), ("new.csv", new[:5])):
            table[rows].write_csv(name)
        _announce(f"train train.csv --label digit -o {model}" + (f" --report {report}" if report else ""))
        train(context, ["train.csv"], label=["digit"], output=model, report=page)
        _announce(f"predict {model} new.csv --keep digit")
        predict(model, ["new.csv"], keep=["digit"])
        _announce(f"evaluate {model} test.csv")
        evaluate(model, ["test.csv"])


def _announce(command: str) -> None:
    console.say()
    console.say(f"$ manyclass {command}")
    sys.stdout.flush()
