"""`manyclass train`"""

import csv
import shlex
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from manyclass.cli import console
from manyclass.cli.options import scale
from manyclass.cli.options.common import (
    CorrectionFiles,
    LabelMapFile,
    LabelSeparator,
    NoRows,
    PathSeparator,
    Repeated,
    Report,
    Taxonomy,
)
from manyclass.cli.options.learning import Learning
from manyclass.cli.options.reading import DETECTED, Data, Reading
from manyclass.io.source import Source
from manyclass.utils.devices import using_device
from manyclass.utils.errors import InputError, in_bytes
from manyclass.utils.memory import peak_bytes
from manyclass.workflows.options import DEFAULT_LEARNING, LabelChanges, LabelStructure, TrainingOptions, checked_page

_LABEL = "The column to predict, unless the format has its own. Repeat it for a hierarchy's levels, top first."
_Metric = Literal["accuracy", "log_loss", "macro_f1", "balanced_accuracy", "mean_absolute_error", "weighted_kappa"]
_METRIC = f"The metric to optimise: {', '.join(get_args(_Metric))}. The last two need --order."
_PROGRESS_LINES = 3  # in a log
_ORDER = "Ordinal labels: the classes from the lowest up, as in low,mid,high; or numeric."
_FIELDS = {"label": "labels", "param": "params", "seed": "random_state"}  # of the options, where a flag's name differs


def _given_fields(context: typer.Context) -> set[str]:
    """The fields of the options whose flags were typed, even with their default values."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {_FIELDS.get(name, name) for name, source in sources.items() if source and source.name != "DEFAULT"}


def train(
    context: typer.Context,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    label: Annotated[Repeated, typer.Option(metavar="COLUMN", help=_LABEL)] = None,
    like: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Retrain with this model's columns and settings, without a search."),
    ] = None,
    label_map: LabelMapFile = None,
    corrections: CorrectionFiles = None,
    learning: Learning = DEFAULT_LEARNING,
    test: Annotated[Repeated, typer.Option(metavar="FILE", help="Labelled rows to evaluate on afterwards.")] = None,
    test_sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of --test. Default: as --sheet.")
    ] = None,
    validation: Annotated[
        Repeated, typer.Option(metavar="FILE", help="Select and calibrate on these rows, in place of cross-validation.")
    ] = None,
    time_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Validate on the latest rows, by this column.")
    ] = None,
    max_size: Annotated[str | None, typer.Option(metavar="SIZE", help="Shrink the model to fit, such as 2MB.")] = None,
    metric: Annotated[_Metric, typer.Option(metavar="NAME", help=_METRIC)] = "accuracy",
    order: Annotated[str | None, typer.Option(metavar="CLASSES", help=_ORDER)] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, max=100, metavar="N", help="Cross-validate on all of N folds.")
    ] = None,
    class_weight: Annotated[
        Literal["balanced"] | None, typer.Option(help="Give every class the same total weight.")
    ] = None,
    budget: Annotated[float | None, typer.Option(metavar="SECONDS", help="A time limit for the whole command.")] = None,
    augment: Annotated[
        bool, typer.Option(help="With few labels, also learn from the class names and unlabelled rows.")
    ] = True,
    report: Report = None,
    no_rows: NoRows = False,
    path_separator: PathSeparator = None,
    taxonomy: Taxonomy = None,
    label_separator: LabelSeparator = None,
    sequence: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Sequence labelling: consecutive rows that share its value.")
    ] = None,
    memory: scale.Memory = None,
    device: scale.Device = None,
    cluster: scale.Cluster = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Also print the leaderboard and all notes.")] = False,
    reading: Reading = DETECTED,
) -> None:
    """Train a calibrated model on labelled rows. It infers the columns' types, and chooses the model by
    cross-validation.

    manyclass train tickets.csv --label label -o tickets.model
    manyclass train claims.xlsx --label account --ignore id --test later.xlsx -o claims.model
    """
    from manyclass.auto.selection.candidates import REGRESSION
    from manyclass.auto.summary import brief_notes
    from manyclass.workflows import training
    from manyclass.workflows.retraining import options_like

    started, source = context.obj if budget else time.monotonic(), Source(data, reading)
    labels = LabelStructure(label or [], path_separator, taxonomy, label_separator, sequence)
    options = TrainingOptions(
        Source(test, replace(reading, sheet=test_sheet or reading.sheet)) if test else None,
        Source(validation, reading) if validation else None,
        time_column,
        None if max_size is None else scale.size_in_bytes(max_size, "--max-size"),
        metric,
        class_weight,
        budget,
        None if memory is None else scale.size_in_bytes(memory, "--memory"),
        device,
        None if cluster is None else scale.client_of(cluster, learning.n_jobs),
        order if order in (None, "numeric") else next(csv.reader([str(order)], skipinitialspace=True)),
        folds,
        LabelChanges(label_map, corrections or []),
        augment,
    )
    if like:
        labels, learning, options = options_like(like, labels, learning, options, _given_fields(context))
    if report and learning.estimator == REGRESSION:
        raise InputError("--report shows the confusion of classes, so it cannot go with a regression. Leave it out.")
    page = checked_page(
        report, no_rows, [*training.input_files(source, labels, options), output, *filter(None, [like])]
    )
    if reading.sheet and not test_sheet and set(test or []) & set(data):
        console.note("Warning: --test names the sheet that training reads. For another, add --test-sheet.")
    with console.showing_progress(max_lines=None if verbose else _PROGRESS_LINES):
        trained = training.train(source, output, labels, learning, options, console.note, started, page is not None)
    console.note(*(trained.saved.model.notes_ if verbose else brief_notes(trained.saved.model)), *trained.cautions)
    console.say_saved(trained.saved.model, f"{output} after {time.monotonic() - started:.1f} s")
    if options.test:
        from manyclass.cli.measures import say_measures
        from manyclass.workflows.evaluating import evaluate

        with console.showing_progress(), using_device(device):
            measures = evaluate(trained.saved, options.test, page=page)
        console.note(*measures.notes)
        console.say()
        say_measures(measures, options.test)
    elif page:
        from manyclass.workflows.reports import report_training

        report_training(trained.saved, trained.features, trained.source, page)
    if not options.test:
        name = shlex.quote(str(output))
        console.note(f"Next: manyclass predict {name} NEW_FILE, or for the details manyclass inspect {name}")
    if report:
        console.note(f"Wrote {report}.")
    if options.memory and (peak := peak_bytes()) > options.memory:
        console.note(f"Warning: the process took {in_bytes(peak)} at its peak, which is over --memory.")
