"""`train --like`: the old model's label, columns and options, as the options of a new job."""

from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from manyclass.auto.retraining import column_names, column_types
from manyclass.auto.selection.candidates import REGRESSION
from manyclass.data.table import format_cell, name_key
from manyclass.io.labelled import Labelled
from manyclass.io.source import Source
from manyclass.io.tables import find_column
from manyclass.runtime.persistence import load_pipeline
from manyclass.runtime.pipeline import PipelineModel, RegressionPipeline
from manyclass.utils.errors import InputError, listed
from manyclass.workflows.options import LabelStructure, LearningOptions, TrainingOptions

Options = TypeVar("Options", LabelStructure, LearningOptions, TrainingOptions)

_SETTLED = {"estimator": "estimator", "params": "param", "budget": "budget", "prompt": "prompt"}  # with their flags


def options_like(
    path: Path, labels: LabelStructure, learning: LearningOptions, options: TrainingOptions, given: Collection[str]
) -> tuple[LabelStructure, LearningOptions, TrainingOptions]:
    """The options of the model at `path`, but for the fields that the user has `given`."""
    old = load_pipeline(path)
    params, schema = old.get_params(deep=False), old.input_schema_
    settled = _SETTLED if params["embeddings"] else _SETTLED | {"embeddings": "embeddings"}
    if flags := [flag for name, flag in settled.items() if name in given]:
        raise InputError(f"--{flags[0]} asks for a search, and --like takes the choice of {path}. Leave one out.")
    ignored = set(map(name_key, [*learning.ignore, *learning.types, schema.time_name or ""]))
    types = {name: kind for name, kind in column_types(old).items() if name_key(name) not in ignored}
    order = params.get("order")
    taken: dict[str, Any] = params | {
        "estimator": REGRESSION if isinstance(old, RegressionPipeline) else params["estimator"],
        "params": params["params"] or {},
        "labels": schema.level_names or [schema.label_name] * bool(schema.label_name),
        "sequence": schema.sequence_name,
        "weight": schema.weight_name,
        "group": schema.group_name,
        "order": order if order is None or isinstance(order, str) else list(map(format_cell, order)),
    }
    if not any(name in given for name in ("validation", "memory", "cluster", "time_column", "folds")):
        taken["folds"] = params.get("cv")
    if "validation" not in given and "folds" not in given:
        taken["time_column"] = schema.time_name
    for name in ("taxonomy", "budget", "device", "types", "n_jobs", *given):
        taken.pop(name, None)

    def filled(own: Options) -> Options:
        return replace(own, **{field.name: taken[field.name] for field in fields(own) if field.name in taken})

    labels, options = replace(filled(labels), is_assumed="labels" not in given), replace(filled(options), like=old)
    if schema.time_name and schema.time_type and options.time_column == schema.time_name:
        types[schema.time_name] = schema.time_type
    learning = replace(filled(learning), types=types | learning.types)
    if (features := column_names(old)) is not None:  # so that new files may lack the columns that it ignored
        roles = [*labels.labels, learning.weight, learning.group, options.time_column, *features, *learning.types]
        used = {name_key(own) for name in filter(None, roles) for own in (name, name.rpartition("[")[0])}
        unused = [name for name in schema.file_columns if name_key(name) not in used]
        learning = replace(learning, ignore=[*learning.ignore, *unused])
    return labels, learning, options


def check_ignored(ignored: Sequence[str], old: PipelineModel, rows: Labelled, source: Source) -> None:
    """Refuse an ignored column that neither the data nor the old model has, since it must be misspelled."""
    known = set(map(name_key, [*old.input_schema_.file_columns, *old.column_names]))
    for name in (own for own in ignored if name_key(own) not in known):
        find_column(rows.file, name, source)


def retraining_notes(options: TrainingOptions, rows: Labelled) -> list[str]:
    """Sentences on the new columns, which are left out, and on the old model's files, which are not given again."""
    assert options.like is not None
    schema = options.like.input_schema_
    given = {"--corrections": options.changes.corrections, "--validation": options.validation}
    known = set(map(name_key, [*schema.file_columns, *rows.features.names, *rows.label.names, rows.labels.name]))
    new = [name for name in rows.header if name_key(name) not in known] if schema.file_columns else []
    lines = [f"Left out {listed(new)}, which the old model lacks. To use a column, give it a --type."] * bool(new)
    lines += [
        f"Warning: the old model had {flag}, and this one has none."
        for flag in schema.file_flags
        if not given.get(flag)
    ]
    if not schema.n_rows:
        lines.append("The old model has no record of --weight or --time-column. If it had them, give them again.")
    return lines
