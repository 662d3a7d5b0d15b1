"""`manyclass predict`"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from manyclass.cli import console, wishes
from manyclass.cli.options import DATA_HELP, Format, Keep, Model, RawCells, TableOutput, refuse_for_numbers, top_count
from manyclass.cli.tables import write_table
from manyclass.core.errors import InputError, listed, warn

_REASONS = 5


def predict(
    model_path: Model,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=DATA_HELP)] = None,
    output: TableOutput = None,
    text: Annotated[list[str] | None, typer.Option(help="A text to classify, in place of DATA.")] = None,
    top: Annotated[str, typer.Option(metavar="K|all", help="How many classes to give for each row.")] = "1",
    keep: Keep = None,
    raw_cells: RawCells = False,
    format: Format = None,
    min_precision: wishes.MinPrecision = None,
    confidence: wishes.Confidence = None,
    set_coverage: wishes.SetCoverage = None,
    set_kind: wishes.SetKind = None,
    costs: wishes.Costs = None,
    review_cost: wishes.ReviewCost = None,
    out_of_scope: wishes.OutOfScope = None,
    priors: wishes.Priors = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the runner-up, and why it lost.")] = False,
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

        def batches() -> Iterator[tuple[Any, Any]]:
            if data is None:
                yield scoring.scored_texts(model, text or [], out_of_scope is not None)
            else:
                yield from scoring.scored_batches(model, data, format, keep or [], out_of_scope is not None)

        if isinstance(model, TableRegression):
            refuse_for_numbers(model_path, top=count != 1, explain=explain, **flags.given)
            answers: Iterable[Any] = (
                (batch.columns, pl.DataFrame({"prediction": numbers})) for batch, numbers in batches()
            )
        else:
            answers = _decisions(model, flags, batches(), count, typed, raw_cells, explain)
        write_table(answers, output, raw_cells)


def _decisions(
    model: Any, flags: wishes.Flags, batches: Any, top: int, typed: bool, raw: bool, explain: bool
) -> Iterator[tuple[list[Any], Any]]:
    import polars as pl

    from manyclass.files.deciding import decided
    from manyclass.files.predictions import (
        SET_SEPARATOR,
        decision_columns,
        explanation_columns,
        prediction_table,
        ranked_classes,
    )
    from manyclass.files.scoring import class_names

    names = class_names(model)
    classes, wished = pl.Series(model.classes_.tolist() if typed else names), flags.wishes(names)
    if wished.set_coverage and (unclear := [name for name in names if SET_SEPARATOR in name]):
        warn(f'The column "set" has {SET_SEPARATOR} between its labels, and so do these within: {listed(unclear)}.')
    explainer = model._explainer()
    rows = (((kept, features if explain else None), scored) for (kept, features), scored in batches)
    policy, decisions = decided(model, wished, rows)
    for line in policy.notes:
        console.note(line)
    for (kept, features), batch in decisions:
        added = decision_columns(names, batch, wished.may_abstain, typed or raw)
        if explain:
            found = model._explained(features, ranked_classes(batch, 2), _REASONS, explainer)
            added += explanation_columns(found, typed or raw)
        yield kept, prediction_table(classes, batch, min(top, len(names))).hstack(added)
