"""`manyclass predict`"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from manyclass.cli import console, wishes
from manyclass.cli.options import DATA_HELP, Format, Model, check_ranks_nothing, top_count
from manyclass.core.errors import InputError, listed, warn


def predict(
    model_path: Model,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=DATA_HELP)] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=".csv, .tsv or .parquet. Default: CSV on standard output."),
    ] = None,
    text: Annotated[list[str] | None, typer.Option(help="A text to classify, in place of DATA.")] = None,
    top: Annotated[str, typer.Option(metavar="K|all", help="How many classes to give for each row.")] = "1",
    keep: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column to the output.")] = None,
    raw_cells: Annotated[
        bool, typer.Option("--raw-cells", help="Keep even cells that a spreadsheet would run.")
    ] = False,
    format: Format = None,
    min_precision: wishes.MinPrecision = None,
    confidence: wishes.Confidence = None,
    set_coverage: wishes.SetCoverage = None,
    set_kind: wishes.SetKind = None,
    costs: wishes.Costs = None,
    review_cost: wishes.ReviewCost = None,
    out_of_scope: wishes.OutOfScope = None,
    priors: wishes.Priors = None,
) -> None:
    """Write a prediction and its probability for each row, and on request whether to act on it."""
    flags = wishes.Flags(min_precision, confidence, set_coverage, set_kind, costs, review_cost, out_of_scope, priors)
    if (data is None) == (text is None):
        raise InputError("Give either a DATA file or --text.")
    if text and keep:
        raise InputError("--keep copies columns of a DATA file, so it cannot go with --text.")
    count = top_count(top)
    output = None if output == Path("-") else output
    with console.showing_progress(spinner=output is not None):
        import polars as pl

        from manyclass.auto.regressor import TableRegression
        from manyclass.files import outputs, predictions, scoring

        if output:
            outputs.check_writable(output, [model_path, *([data] if data else []), *flags.files])
        model, typed = scoring.load_table_model(model_path), predictions.is_parquet(output)

        def batches() -> Iterator[tuple[list[Any], Any]]:
            if data is None:
                yield [], scoring.text_output(model, text or [], out_of_scope is not None)
            else:
                yield from scoring.scored_batches(model, data, format, keep or [], out_of_scope is not None)

        def table(kept: list[Any], answers: pl.DataFrame) -> pl.DataFrame:
            if clashes := {column.name for column in kept} & set(answers.columns):
                raise InputError(
                    f"--keep {listed(clashes)} clashes with a column of the output. Rename it in the data."
                )
            whole = pl.DataFrame([*(predictions.kept_series(column, typed, raw_cells) for column in kept), *answers])
            if output is None and sys.stdout.isatty():
                return whole.with_columns(pl.col(pl.String).map_elements(console.printable, pl.String))
            return whole

        if isinstance(model, TableRegression):
            check_ranks_nothing(count, model_path)
            flags.refuse_for_numbers(model_path)
            answers: Iterable[Any] = ((kept, pl.DataFrame({"prediction": numbers})) for kept, numbers in batches())
        else:
            answers = _decisions(model, flags, batches(), count, typed, raw_cells)
        predictions.write_predictions((table(*batch) for batch in answers), output)


def _decisions(
    model: Any, flags: wishes.Flags, batches: Any, top: int, typed: bool, raw: bool
) -> Iterator[tuple[list[Any], Any]]:
    import polars as pl

    from manyclass.files.deciding import decided
    from manyclass.files.predictions import SET_SEPARATOR, decision_columns, prediction_table
    from manyclass.files.scoring import class_names

    names = class_names(model)
    classes, wished = pl.Series(model.classes_.tolist() if typed else names), flags.wishes(names)
    if wished.set_coverage and (unclear := [name for name in names if SET_SEPARATOR in name]):
        warn(f'The column "set" has {SET_SEPARATOR} between its labels, and so do these within: {listed(unclear)}.')
    policy, decisions = decided(model, wished, batches)
    for line in policy.notes:
        console.note(line)
    for kept, batch in decisions:
        ranked = prediction_table(classes, batch, min(top, len(names)))
        yield kept, ranked.hstack(decision_columns(names, batch, wished.may_abstain, typed or raw))
