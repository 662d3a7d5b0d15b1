"""Ways in which new rows may differ from held-out ones, each with folds that imitate it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from manyclass.auto.dependence.groupings import Grouping
from manyclass.core.folds import Folds, period_folds
from manyclass.data.identifiers import holds_times, names_time
from manyclass.data.table import Column, Table
from manyclass.decision.evidence import Shift
from manyclass.features.tabular.cell_values import used_columns
from manyclass.features.tabular.date_encoders import Date
from manyclass.features.tabular.encoders import Encoder, Number
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.model_selection.dataset import Dataset
from manyclass.utils.arrays import in_one_fold, sorted_distinct
from manyclass.utils.errors import quoted

GROUPS, DATES, REPEATS = "groups", "dates", "repeats"
LIKE_THESE, LATER = "rows like these", "later rows"
NEW_GROUPS, LATER_NEW_GROUPS = "rows of new groups", "later rows of new groups"

_MIN_ROWS = 50
_MIN_REPEATED = 0.1  # of the rows
_MAX_DATES = 2


class Contrast(NamedTuple):
    """Other `folds`, which hold out `rows` of another `kind` than the usual folds' `usual_rows`.

    Only the rows that `is_judged` marks are of that kind. A `shift` tells new rows of the kind from others.
    """

    kind: str
    rows: str
    usual_rows: str
    folds: Folds
    units: np.ndarray
    is_judged: np.ndarray | None = None
    shift: Shift | None = None


def kind_of_held_out(has_groups: bool, has_times: bool) -> str:
    return (LIKE_THESE, NEW_GROUPS, LATER, LATER_NEW_GROUPS)[has_groups + 2 * has_times]


def contrasts(
    features: TableFeatures | None,
    table: Table,
    dataset: Dataset,
    copies: np.ndarray,
    kind: str,
    groupings: list[Grouping],
) -> list[Contrast]:
    """The contrasts that the rows show, beyond what folds for this `kind` of rows imitate. Most data have none."""
    if np.count_nonzero(dataset.weights) < _MIN_ROWS:
        return []
    pairs = used_columns(features, table) if features else []
    found = list(_of_repeats(dataset, copies)) if kind == LIKE_THESE else []
    found += [_of_groups(grouping, dataset, copies) for grouping in groupings]
    if kind in (LIKE_THESE, NEW_GROUPS):
        found += _of_dates(pairs, dataset)
    return [contrast for contrast in found if contrast.folds.numbers]


def _of_repeats(dataset: Dataset, copies: np.ndarray) -> Iterator[Contrast]:
    """Folds that split copies, if many rows repeat."""
    weights, copy_of = dataset.weights, np.unique(copies, return_inverse=True)[1]
    if len(sorted_distinct(copy_of[weights > 0])) <= (1 - _MIN_REPEATED) * np.count_nonzero(weights):
        ranks = np.argsort(np.lexsort((dataset.target.codes, copy_of)))
        folds = dataset.target.folds(weights, ranks, None, dataset.seed)
        is_alone = in_one_fold(copy_of, folds.of_row, weights > 0)
        yield Contrast(REPEATS, "repeats of training rows", "new rows", folds, copy_of, ~is_alone)


def _of_groups(grouping: Grouping, dataset: Dataset, copies: np.ndarray) -> Contrast:
    (groups, shift), folds = grouping, dataset.target.folds(dataset.weights, copies, grouping.groups, dataset.seed)
    return Contrast(GROUPS, shift.rows, f"rows with a known {quoted(shift.column)}", folds, groups, shift=shift)


def _of_dates(pairs: list[tuple[Encoder, Column]], dataset: Dataset) -> Iterator[Contrast]:
    """Folds by period, for the latest columns of dates: those say when a row came, rather than a birth."""
    weights, dated = dataset.weights, []
    for encoder, column in pairs:
        if type(encoder) is Date or (isinstance(encoder, Number) and names_time(encoder.name)):
            times = np.where(weights > 0, encoder.values(column, learn=False), np.nan)
            known = times[~np.isnan(times)]
            if len(known) >= _MIN_ROWS and (isinstance(encoder, Date) or holds_times(encoder.name, known)):
                dated.append((encoder.name, times))
    for name, times in sorted(dated, key=lambda pair: -np.nanmean(pair[1]))[:_MAX_DATES]:
        folds, shift = period_folds(dataset.target.codes, weights, times), Shift(name, float(np.nanmax(times)))
        yield Contrast(DATES, shift.rows, "random rows", folds, folds.units, shift=shift)
