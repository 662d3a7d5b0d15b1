"""`manyclass train`"""

import contextlib
import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from manyclass.cli.options import scale, settings, structure
from manyclass.cli.options.common import NoRows, Report, Weight, check_report
from manyclass.cli.options.decision import DecisionFlags
from manyclass.cli.options.reading import DETECTED, Data
from manyclass.cli.output import console
from manyclass.io.source import ReadOptions, Source
from manyclass.utils import progress
from manyclass.utils.errors import InputError, counted, in_bytes
from manyclass.utils.memory import peak_bytes
from manyclass.utils.permissions import derived_from


def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    label: structure.Labels = None,
    estimator: settings.Estimator = "auto",
    param: settings.Param = None,
    test: Annotated[
        settings.Repeated, typer.Option(metavar="FILE", help="Labelled rows to evaluate on afterwards.")
    ] = None,
    test_sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Of --test. Default: as --sheet.")] = None,
    validation: Annotated[
        settings.Repeated, typer.Option(metavar="FILE", help="Rows like those to come, to choose and calibrate on.")
    ] = None,
    ignore: settings.Ignore = None,
    weight: Weight = None,
    group: settings.Group = None,
    time_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="Hold out the latest rows by it.")] = None,
    types: settings.Types = None,
    embeddings: settings.Embeddings = None,
    prompt: settings.Prompt = None,
    max_size: Annotated[str | None, typer.Option(metavar="SIZE", help="Shrink the model to fit, such as 2MB.")] = None,
    metric: Annotated[Literal["accuracy", "macro_f1", "log_loss"], typer.Option(help="What to aim at.")] = "accuracy",
    class_weight: Annotated[Literal["balanced"] | None, typer.Option(help="Give all classes equal weight.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="SECONDS", help="About how long to take at most.")] = None,
    threads: settings.Threads = None,
    seed: settings.Seed = 0,
    report: Report = None,
    no_rows: NoRows = False,
    path_separator: structure.PathSeparator = None,
    taxonomy: structure.Taxonomy = None,
    label_separator: structure.LabelSeparator = None,
    sequence: structure.Sequence = None,
    memory: scale.Memory = None,
    device: scale.Device = None,
    cluster: scale.Cluster = None,
    reading: ReadOptions = DETECTED,
) -> None:
    """Train a calibrated model on a labelled file."""
    started = time.monotonic()
    scale.check_apart(memory=memory, device=device, cluster=cluster)
    for flag, value in {"memory": memory, "cluster": cluster, "time-column": time_column}.items():
        scale.check_apart(validation=validation, **{flag: value})
    bound = None if memory is None else scale.size_in_bytes(memory, "--memory")
    max_bytes = None if max_size is None else scale.size_in_bytes(max_size, "--max-size")
    inputs = [*data, *(test or []), *(validation or []), *filter(None, [taxonomy])]
    with console.showing_progress(), derived_from(inputs), contextlib.ExitStack() as resources:
        from manyclass.auto.out_of_core.in_parts import Origin
        from manyclass.auto.selection.candidates import REGRESSION
        from manyclass.cli.kinds import kind_of
        from manyclass.cli.kinds.kind import Page
        from manyclass.data.table import name_key
        from manyclass.features.tabular.column_types import counter_names
        from manyclass.features.tabular.times import times_in
        from manyclass.io.labelled import Roles
        from manyclass.io.outputs import MODEL, check_writable
        from manyclass.runtime.persistence import save
        from manyclass.runtime.pipeline import InputSchema
        from manyclass.utils.devices import using_device
        from manyclass.workflows.deciding import ValidationFile
        from manyclass.workflows.out_of_core.training_file import TrainingFile
        from manyclass.workflows.preflight import check_test_file

        params, column_types = settings.parameters(param), settings.column_types(types)
        labels = structure.LabelStructure(
            label or [], path_separator, taxonomy, label_separator, sequence, estimator == REGRESSION
        )
        shared: dict[str, Any] = {
            "metric": metric,
            "class_weight": class_weight,
            "n_jobs": threads,
            "random_state": seed,
            "embeddings": embeddings,
            "prompt": prompt,
            "max_size": max_bytes,
        }
        _check_flags(estimator == REGRESSION, max_size, sequence, budget)
        labels.check(estimator, params=params, types=None, **shared)
        if estimator == REGRESSION:
            _check_regression(bool(class_weight or metric != "accuracy" or budget or time_column), report)
        check_writable(output, MODEL, inputs)
        check_report(report, no_rows, [*inputs, output])

        source, tests = Source(data, reading), Source(test or [], replace(reading, sheet=test_sheet or reading.sheet))
        is_plain = estimator == "auto" and labels.is_flat and not (memory or max_size or validation)
        roles = Roles(
            ignore or [], weight, group, time_column, sequence, typed=list(column_types), links_sentences=is_plain
        )
        unfitted = partial(labels.model, estimator, params=params, types=None, **shared)
        may_spill = scale.may_spill(unfitted, labels, memory, cluster) and device is None and not validation
        resources.enter_context(using_device(device))
        progress.report(f"Reading {source}")
        file: Any
        if cluster is None:
            file = TrainingFile(source, labels.label, roles, column_types, bound, may_spill)
        else:
            from manyclass.workflows.out_of_core.on_cluster import ClusterFiles

            file = ClusterFiles(resources.enter_context(scale.client_of(cluster, threads)), source, labels.label, roles)
        rows, times_type = file.rows, None
        labels, column_types = labels.as_read(rows), settings.with_own_names(column_types, rows)
        if rows.file.tokens and not rows.sequence:
            console.note("With these flags, tokens are classified one by one, and not as sequences.")
        if validation and not labels.is_one_class:
            raise InputError("--validation is for one class a row, not for numbers, sets or sequences. Leave it out.")
        rows = rows.with_images_located(column_types, source)
        model = labels.model(estimator, params=params, types=None, **shared)
        levels = labels.labels * bool(labels.labels[1:])
        schema = InputSchema(rows.labels.name, group and rows.name_of(group), labels.sequence, levels, rows.header)
        if rows.times is not None:
            typed = next((name for name in column_types if name_key(name) == name_key(rows.times.name)), "")
            times_type = column_types.pop(typed, None)
        if reading.sheet and not test_sheet and set(tests.paths) & set(data):
            console.note("Warning: --test names the sheet that training reads. For another, add --test-sheet.")
        for path in tests.paths:
            check_test_file(path, tests.reading, rows, column_types)
        model.set_params(params=settings.with_typed_reference(params, rows.labels), types=column_types or None)
        if budget:
            model.set_params(budget=max(budget - (time.monotonic() - started), 1e-3))
        labels.hint_at_separators(rows)
        if file.is_held:
            _note_skipped(rows.unlabelled)
            validator = ValidationFile(model, Source(validation, reading), weight) if validation else None
            with source.errors_with_location():
                times = None if rows.times is None else times_in(rows.times, times_type)
                more = {"validation": validator.read} if validator else {}
                model.fit_rows(rows.features, rows.labels, rows.weights, rows.groups, times, schema, **more)
            trained_on, source = (validator.features, validator.source) if validator else (rows.features, source)
        else:
            trained_on = file.fit(model, Origin(schema, times_type, counter_names(rows.features)))
            _note_skipped(file.unlabelled)
        progress.report(f"Saving {output}")
        save(model, output)
    _tell(model, output, time.monotonic() - started)
    page = Page(report, not no_rows) if report else None
    if test:
        with console.showing_progress(), using_device(device), derived_from(inputs):
            result = kind_of(model, output).evaluate(tests, None, DecisionFlags(), 1, page)
        for line in result.notes:
            console.note(line)
        console.say()
        result.say()
    elif page:
        with derived_from(inputs):
            kind_of(model, output).report_training(trained_on, source, page)
    if report:
        console.note(f"Wrote {report}.")
    if bound and (peak := peak_bytes()) > bound:
        console.note(f"Warning: the process took {in_bytes(peak)} at its peak, which is over --memory.")


def _check_flags(is_regression: bool, max_size: str | None, sequence: str | None, budget: float | None) -> None:
    if max_size and (sequence or is_regression):
        raise InputError("--max-size cannot shrink a regression or a model of sequences. Leave it out.")
    if budget is not None and not 0 < budget < math.inf:
        raise InputError(f"--budget got {budget:g}. Give a number of seconds above zero.")


def _check_regression(has_class_flags: bool, report: Path | None) -> None:
    if has_class_flags:
        raise InputError("--time-column, --budget, --class-weight and --metric are for classes. Leave them out.")
    if report:
        raise InputError("--report shows the confusion of classes, so it cannot go with a regression. Leave it out.")


def _tell(model: Any, output: Path, seconds: float) -> None:
    from manyclass.auto.notes import of_stored_rows
    from manyclass.cli.kinds import kind_of

    for line in [*model.notes_, *of_stored_rows(model)]:
        console.note(line)
    console.say(f"Saved {output} after {seconds:.1f} s.{kind_of(model, output).expectation}")


def _note_skipped(count: int) -> None:
    if count:
        console.note(f"Skipped {counted(count, 'row')} without a label.")
