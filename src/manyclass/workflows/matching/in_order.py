"""Matching columns by position, where the file or the training data has no names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from manyclass.data.numbers import is_missing_word
from manyclass.data.sparse_column import index_name
from manyclass.data.table import Column, name_key
from manyclass.io.file_table import TEXT, FileTable, is_place
from manyclass.runtime.pipeline import LabelSetPipeline, RegressionPipeline
from manyclass.utils import limits
from manyclass.utils.errors import InputError, counted, listed, warn
from manyclass.workflows.matching.labels import Spelling
from manyclass.workflows.matching.requirements import Requirements

Renaming = dict[str, str]  # from the file's name to the model's

_JUDGED_LABELS = 200


def renaming_for(needs: Requirements, table: FileTable, file: str) -> Renaming:
    """Match the file's columns to the model's by their order, or refuse a file of another width."""

    def without(columns: list[Column], names: Sequence[str]) -> list[Column]:
        asked = {id(table.find(name)) for name in names if table.has_names or is_place(name)}
        return [column for column in columns if id(column) not in asked]

    every = [column for column in table.columns if column.name not in table.aside]
    own = [column for column in every if column.name != table.label]
    unlabelled = without(own, [*needs.label, *(name for name in needs.label_names if table.has_names)])
    bare = without(unlabelled, needs.others)
    # Without a header, a kept column is most likely one that training had too. With one, it is an extra.
    choices = [bare, unlabelled] if table.has_names else [unlabelled, bare]
    if len(every) > len(own) and not needs.others:  # an ARFF file may lack a label
        choices.append(every)
    for columns in choices:
        may_have_label = len(columns) == len(own) and table.label is None and (not table.has_names or needs.is_unnamed)
        for names in _orders(needs, may_have_label):
            if len(names) == len(columns) and _has_known_labels(needs, dict(zip(names, columns, strict=True))):
                _warn(needs, table, columns, names, file)
                return {column.name: name for column, name in zip(columns, names, strict=True)}
    if table.has_names and needs.features.input_names_ == [TEXT]:
        return {}  # it will be missed by name
    wanted = f"{needs.width:,} in order" if needs.is_unnamed else listed(needs.columns)
    remedy = "Remove the others, or name them (--label, --keep)." if len(bare) > needs.width else "Give it all of them."
    lines = " For a text a line, add --format lines." * needs.expected.one_text
    raise InputError(f"{file} gives {counted(len(bare), 'column')}, but the model needs {wanted}. {remedy}{lines}")


def _orders(needs: Requirements, may_have_label: bool) -> Iterator[Sequence[str]]:
    """The lists of columns that a file may be expected to have."""
    if needs.indices is not None:
        if len(needs.indices) <= limits.COLUMNS.maximum:
            yield [index_name(index) for index in needs.indices]
        return
    whole = list(needs.model.input_schema_.file_columns)
    if whole:
        if may_have_label:
            yield whole
        yield [name for name in whole if name not in needs.label_names]
    if needs.sparse is None:
        yield from (needs.features.input_names_, needs.columns)
    elif len(needs.columns) == 1:
        yield needs.sparse.own_names


def _has_known_labels(needs: Requirements, columns: dict[str, Column]) -> bool:
    """Whether the column in the label's position holds the model's classes. It might instead be an extra id."""
    model = needs.model
    if (labels := columns.get(model.input_schema_.label_name or "")) is None or isinstance(model, RegressionPipeline):
        return True
    cells = [cell for cell in labels.strings()[:_JUDGED_LABELS] if not is_missing_word(cell.strip())]
    if isinstance(model, LabelSetPipeline):
        cells = [cell.split(model.label_separator)[0].strip() for cell in cells]
    spelling = Spelling(model)
    return sum(label in spelling.names for label in spelling.of(cells)) >= len(cells) / 2


def _warn(needs: Requirements, table: FileTable, columns: list[Column], names: Sequence[str], file: str) -> None:
    if table.has_names:
        warn(
            f"The model's columns have no names, so it takes {listed((own.name for own in columns), 4)} of {file}, "
            "in that order. If that is a row of data, add --no-header."
        )
    elif not needs.is_unnamed and len(names) > 1:
        warn(f"{file} does not name its columns, so they are taken in the order of training: {listed(names)}.")


def renamed(table: FileTable, renaming: Renaming, others: Sequence[str]) -> FileTable:
    """The table with the model's names. The `others` can still be found as the user gave them."""
    taken = set(map(name_key, renaming.values()))
    asked = [replace(column, name=name) for name in others if (column := table.find(name)) is not None]
    rest = [column for column in table.columns if column.name not in renaming]
    extra = {column.name: column for column in (*rest, *asked) if name_key(column.name) not in taken}
    columns = [replace(column, name=renaming[column.name]) for column in table.columns if column.name in renaming]
    return replace(table, columns=[*columns, *extra.values()], has_names=True)
