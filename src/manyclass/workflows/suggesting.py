"""Choosing the rows of a file to label next, and laying them out as a worksheet that `train` reads back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from manyclass.auto.suggesting import Suggester, Suggestions, has_label, label_names
from manyclass.data.lists import list_lengths
from manyclass.data.results import Coded, Results, Typed
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, Table, name_key
from manyclass.features.embeddings.encoders import EncodedColumn
from manyclass.features.embeddings.images import is_blank
from manyclass.features.tabular.column_types import ID
from manyclass.features.tabular.encoders import Number
from manyclass.io import worksheet
from manyclass.io.file_table import FileTable
from manyclass.io.joining import joined
from manyclass.io.readers.folder import FILE, with_file_names
from manyclass.io.readers.request import ReadHints
from manyclass.io.source import Source
from manyclass.io.tables import find_column, read_batches
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.output import output_labels
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel
from manyclass.utils import progress
from manyclass.utils.errors import InputError, counted, warn
from manyclass.workflows.options import Note
from manyclass.workflows.scoring import ModelFile, Scorer


class Worksheet(NamedTuple):
    """The chosen rows of a pool of `n_rows`, and their `table`, whose `label_names` are to be filled in."""

    suggestions: Suggestions
    table: Results
    label_names: list[str]
    n_rows: int


def suggest(
    saved: ModelFile,
    pool: Source,
    count: int,
    keep: Sequence[str] = (),
    excluded: Source | None = None,
    note: Note = progress.report,
) -> Worksheet:
    """Choose `count` rows of the `pool` in one pass, and none that is a copy of an `excluded` row."""
    model, suggester = saved.model, Suggester(saved.model, count)
    if excluded is not None:
        _exclude(suggester, excluded)
    labels, kept = label_names(model), with_file_names(list(keep), pool.paths)
    own = _own_names(model, labels)
    row_name, taken = worksheet.row_name([*own, *kept, *labels]), set(map(name_key, (*own, *labels)))
    lists = [name for name in list_lengths(model.column_names) if name in own]
    scorer, is_sparse = Scorer([model], pool, [*kept, *lists], None), False
    for file, (table,) in scorer.batches():
        asked = [find_column(table, name, file).name for name in kept]
        names = [*own, *(name for name in asked if name_key(name) not in taken)]
        features, (scores,) = scorer.score(file, [table], with_distance=True)
        is_sparse |= table.sparse is not None
        if len(table):
            # A file always lies in some folder, and LIBSVM's rows must have a label, so neither need be meant as one.
            is_labelled = None if FILE in table.aside or is_sparse else has_label(table, labels)
            suggester.offer(features, scores, is_labelled, _cells(table, features, names, row_name))
    progress.report("Choosing")
    with pool.errors_with_location():
        found = suggester.choose()
    _note_skipped_rows(suggester, len(found.rows), count, pool, note)
    cells = _chosen_cells(suggester, found.rows)
    unshown = [name for name in model.column_names if cells.find(name) is None and name.rpartition("[")[0] not in lists]
    if is_sparse or unshown:
        warn(
            "A table cannot hold these rows as the pool does, so train cannot read it. Find the rows by their numbers."
        )
    return Worksheet(found, _laid_out(suggester.model, found, cells), labels, suggester.n_rows)


def check_unfilled(output: Path, model: PipelineModel) -> None:
    """Refuse to overwrite a table that holds labels, such as the last round's worksheet."""
    if not output.is_file() or not output.stat().st_size:
        return
    names = label_names(model)
    for _, table in read_batches(Source([str(output)]), ReadHints(names)):
        if has_label(table, names).any():
            raise InputError(f"Cannot write {output}: it holds labels. Choose another name, or delete it first.")


def _exclude(suggester: Suggester, source: Source) -> None:
    scorer = Scorer([suggester.model], source, [], None)
    for file, tables in scorer.batches():
        if len(tables[0]):
            with source.errors_with_location():
                suggester.exclude(scorer.features(file, tables)[0])


def _own_names(model: PipelineModel, labels: list[str]) -> list[str]:
    """The columns that the training file had besides its label, so that the worksheet can continue that file."""
    assert model.features_ is not None
    if not (names := model.input_schema_.file_columns):
        lists = list_lengths(names := model.features_.input_names_)
        names = [stem if lists[stem := name.rpartition("[")[0]] > 1 else name for name in names]
    return [name for name in dict.fromkeys(names) if name not in labels]


def _unread_names(model: PipelineModel) -> list[str]:
    """The training file's ids, weights, groups and ignored columns. Not its constants, which blanks would vary."""
    assert model.features_ is not None
    types, lists = model.features_.types_, list_lengths(model.features_.input_names_)
    names = (name for name in model.input_schema_.file_columns if name not in (*lists, *label_names(model)))
    return [name for name in names if types.get(name, ID) == ID]


def _cells(table: FileTable, features: Table, names: list[str], row_name: str) -> list[Column]:
    """The rows' numbers, and those of the named columns that the batch has and a table can show."""
    columns = {row_name: Column(row_name, table.row_numbers, table.row_numbers)}
    for name in names:
        column = table.find(name)
        if isinstance(own := features.find(name), EncodedColumn) and own.are_pictures:
            column = _absolute_paths(own)
        if column is not None and not isinstance(column, SparseColumn):
            columns.setdefault(name, replace(column, name=name))
    return list(columns.values())


def _absolute_paths(pictures: Column) -> Column | None:
    """The pictures' absolute paths, or None if the pool holds the pictures themselves."""
    cells = ["" if is_blank(cell) else cell for cell in pictures.cells.tolist()]
    if not all(isinstance(cell, str) for cell in cells):
        return None
    paths = [cell and str(Path(cell).absolute()) for cell in cells]
    return Column(pictures.name, np.array(paths, object), pictures.row_numbers)


def _chosen_cells(suggester: Suggester, rows: np.ndarray) -> Table:
    """The cells of the chosen `rows` as one table, in their order."""
    assert suggester.model.features_ is not None
    numbers = {own.name: own for own in suggester.model.features_.encoders_ if isinstance(own, Number)}
    parts, places = suggester.cells_of(rows)
    tables = [
        FileTable([worksheet.unambiguous(own, numbers[own.name]) if own.name in numbers else own for own in part], True)
        for part in parts
    ]
    return joined(tables, range(len(places))).take(places)


def _note_skipped_rows(suggester: Suggester, n_found: int, count: int, pool: Source, note: Note) -> None:
    """Note which rows were skipped, and refuse a pool that has no others."""
    if not suggester.n_rows:
        raise InputError(f"{pool} has a header but no rows of data.")
    if not n_found:
        raise InputError(f"Every row of {pool} is labelled, excluded, empty or a training row. Give new rows.")
    if suggester.n_labelled:
        note(f"Skipped {counted(suggester.n_labelled, 'row')} with a label.")
    if n_found < count:
        note(f"Found only {counted(n_found, 'row')}: the rest are labelled, excluded, empty, copies or training rows.")
    if (trained := suggester.trained_rows) is None or not trained.all_there:
        note("The model does not remember all its training rows. If the pool holds any, name their file in --exclude.")


def _laid_out(model: ClassifierPipeline | LabelSetPipeline, found: Suggestions, cells: Table) -> Results:
    """The rows' cells, their likeliest classes as training spells them, why each was chosen, and empty labels."""
    table: Results = {column.name: column for column in cells.columns}
    schema, blank = model.input_schema_, Typed(str, [None] * len(cells))
    for name in _unread_names(model):  # training wants the same columns of every file
        if cells.find(name) is None:
            table[name] = Typed(int, [1] * len(cells)) if name == schema.weight_name else blank
    names = output_labels(model) if isinstance(model, ClassifierPipeline) else model.classes_
    for rank, (label, probability) in enumerate(worksheet.GUESSES[: len(names)]):
        table[label], table[probability] = Coded(names, found.codes[:, rank]), found.probabilities[:, rank].round(3)
    table[worksheet.REASON] = Coded(np.array(["uncertain", "unfamiliar"]), found.is_unfamiliar.astype(np.intp))
    return table | dict.fromkeys(label_names(model), blank)
