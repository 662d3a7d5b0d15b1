"""Which training rows depend on each other: copies, near-copies, rows with one id, and groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyclass.auto.dependence.contrasts import LIKE_THESE, Contrast, contrasts, kind_of_held_out
from manyclass.auto.dependence.groupings import Grouping, groupings_in
from manyclass.auto.dependence.near_copies import NearCopies, near_copies
from manyclass.auto.featurized import Featurized, validation_fold
from manyclass.auto.selection.given_folds import given_folds
from manyclass.core.folds import Folds, joined
from manyclass.core.near_duplicates import with_near_duplicates
from manyclass.core.targets.sequence import SequenceTarget
from manyclass.core.validation import as_scipy
from manyclass.data.table import Table
from manyclass.features.tabular.column_types import ID
from manyclass.features.tabular.encoders import SparseEncoder, Text
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.meta.calibrated.calibration_set import FREQUENT
from manyclass.model_selection.dataset import Dataset, group_codes


class Links(NamedTuple):
    """Which rows depend on each other: `keys` are equal for exact copies, and `copies` also for near-copies.

    `tight_copies` are the same array, or else lack near-copies that are only loose. `groups` are the user's, or the
    sequences. The held-out rows stand for one `kind` of new rows, and the `contrasts` for others.
    """

    keys: np.ndarray
    copies: np.ndarray
    tight_copies: np.ndarray
    groups: np.ndarray | None = None
    kind: str = LIKE_THESE
    contrasts: Sequence[Contrast] = ()


def linked_folds(rows: Featurized, dataset: Dataset, features: TableFeatures | None) -> tuple[Folds, Links]:
    """Folds that keep dependent rows together, and the links between those. Without `features`, no column is read."""
    keys = tight = copies = dataset.design.keys() if rows.keep_copies_together else np.arange(len(rows.weights))
    if rows.validation is not None:
        return validation_fold(rows, keys), Links(keys, keys, keys)
    groups, times = rows.groups, rows.times
    kind, groupings = kind_of_held_out(groups is not None, times is not None), list[Grouping]()
    if features is not None:
        groupings = groupings_in(features, rows.data, dataset, keys) if groups is None else []
        if rows.keep_copies_together:
            tight, copies = _copy_keys(keys, features, rows, dataset.target.codes, groupings)
    folds = dataset.folds(groups, copies, None if features is None else features.is_word, times)
    if rows.cv is not None:
        folds = given_folds(rows.cv, folds, dataset, groups)
    if isinstance(target := dataset.target, SequenceTarget):
        keys, units = target.keys(keys), target.units(group_codes(groups, len(keys)))
        return folds, Links(keys, keys, keys, units, kind)
    others = contrasts(features, rows.data, dataset, copies, kind, groupings)
    if groups is None and features is not None and _is_one_text(features):
        tight = copies = _with_templates(copies, folds.units)
    return folds, Links(keys, copies, tight, group_codes(groups, len(keys)), kind, others)


def fresh_copies(keys: np.ndarray, features: TableFeatures, table: Table, codes: np.ndarray) -> np.ndarray:
    """`keys` of fresh rows, made equal for near-copies of numbers, or for the texts of a frequent template."""
    if features.has_encoder(SparseEncoder) and not _is_one_text(features):
        return keys
    matrix = as_scipy(features.encode(table, "AutoClassifier"))
    _, distinct, keys = np.unique(keys, return_index=True, return_inverse=True)
    if _is_one_text(features):
        units = with_near_duplicates(matrix, features.is_word, distinct, codes, None)
        return keys if units is None else _with_templates(keys, joined(keys, units))
    return keys if (found := near_copies(matrix, distinct, codes)) is None else found.units[keys]


def _is_one_text(features: TableFeatures) -> bool:
    return len(features.used_names) == 1 and features.has_encoder(Text)


def _with_templates(copies: np.ndarray, units: np.ndarray) -> np.ndarray:
    """`copies`, made equal for each large unit of near-duplicate texts, which is one frequent row too."""
    if not (is_frequent := np.bincount(units)[units] >= FREQUENT).any():
        return copies
    return _merged(copies, np.where(is_frequent, units, units.max() + 1 + np.arange(len(copies))))


def _copy_keys(
    keys: np.ndarray, features: TableFeatures, rows: Featurized, codes: np.ndarray, groupings: list[Grouping]
) -> tuple[np.ndarray, np.ndarray]:
    """`keys`, made equal for rows that share a dropped id and for tight near-copies; and then for all near-copies."""
    for ids in _repeated_ids(features, rows.data):
        keys = _merged(keys, ids)
    if features.has_encoder(SparseEncoder):
        return keys, keys
    members = np.flatnonzero(rows.weights)
    distinct = members[np.unique(keys[members], return_index=True)[1]]
    if (found := near_copies(rows.matrix, distinct, codes)) is None:
        return keys, keys
    if any(_explains(own.groups[distinct], found) for own in groupings):
        return keys, keys
    units = found.units.max() + 1 + np.arange(len(keys))
    units[distinct] = found.units
    merged = _merged(keys, units)
    return merged if found.are_tight else keys, merged


def _explains(groups: np.ndarray, found: NearCopies) -> bool:
    """Whether the near-copies are just the rows of each group, which are then told apart by its column."""
    n_groups, n_units = len(np.unique(groups)), len(np.unique(found.units))
    n_both = len(np.unique(found.units * (groups.max() + 1) + groups))
    return n_both - n_units < 0.2 * (len(groups) - n_units) and (n_units < 3 * n_groups or not found.are_tight)


def _repeated_ids(features: TableFeatures, table: Table) -> list[np.ndarray]:
    """Codes for each id column with repeats. A common value is a placeholder, and one that starts again an index."""
    found = []
    for column in (own for own in table.columns if features.types_[own.name] == ID):
        cells, places = column.distinct
        if len(table) / 2 < len(cells) < len(table):
            is_shared = (np.bincount(places) < FREQUENT) & np.array([bool(cell) for cell in cells])
            found.append(np.where(is_shared[places], places, len(cells) + np.arange(len(table))))
    return found


def _merged(keys: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Each row takes the least key among those that it is linked to, so that the order of the rows has no say."""
    components = joined(np.unique(keys, return_inverse=True)[1], units)
    least = np.full(components.max() + 1, np.inf)
    np.minimum.at(least, components, keys)
    return least[components]
