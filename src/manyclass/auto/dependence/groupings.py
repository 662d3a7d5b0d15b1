"""Finding the columns that name groups of rows, such as customers, where the user has named none."""

from typing import NamedTuple

import numpy as np

from manyclass.data.identifiers import names_group, names_id
from manyclass.data.table import Table
from manyclass.decision.evidence import Shift
from manyclass.features.tabular.cell_values import group_values, used_columns
from manyclass.features.tabular.encoders import Category, Number, Text
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.model_selection.dataset import Dataset

_MIN_ROWS = 50
_MIN_NAMED_GROUPS, _MIN_CODED_GROUPS, _MIN_GROUPS = 5, 20, 30
_MIN_AGREEMENT = 0.2  # Cohen's kappa, between the labels of two rows of one group
_MIN_RETURNING = 2 / 3  # of the rows; with fewer, new values are common among the usual held-out rows
_JUDGED_ROWS, _MAX_JUDGED_COLUMNS = 100_000, 200  # a wider table holds pixels or genes
_MAX_GROUPINGS = 2


class Grouping(NamedTuple):
    """Each row's group, and the `shift` that tells new rows of new groups."""

    groups: np.ndarray
    shift: Shift


def groupings_in(features: TableFeatures, table: Table, dataset: Dataset, keys: np.ndarray) -> list[Grouping]:
    """The groupings in a table: columns named as groups first, then those with most values. Copies share `keys`."""
    pairs, members, found = used_columns(features, table), np.flatnonzero(dataset.weights), []
    kinds = (Category, Text, Number) if 1 < len(pairs) <= _MAX_JUDGED_COLUMNS else Category
    if len(members) < _MIN_ROWS or not (judged := [(own, column) for own, column in pairs if isinstance(own, kinds)]):
        return []
    distinct = members[np.unique(keys[members], return_index=True)[1]]
    members = np.random.default_rng(0).permutation(distinct)[:_JUDGED_ROWS]
    for encoder, column in judged:
        values, name = group_values(encoder, column), encoder.name
        if (values > np.floor(values)).any():  # a measurement
            continue
        if n_groups := _group_count(encoder, values[members], dataset.target.codes[members]):
            is_known = ~np.isnan(values) & (dataset.weights > 0)
            known = None if isinstance(encoder, Category) else np.unique(values[is_known])
            groups = np.unique(values, return_inverse=True, equal_nan=False)[1]
            rank = not names_group(name), not names_id(name), -n_groups
            found.append((rank, Grouping(groups, Shift(name, known=known))))
    return [grouping for _, grouping in sorted(found, key=lambda own: own[0])[:_MAX_GROUPINGS]]


def _group_count(encoder: Category | Text | Number, values: np.ndarray, codes: np.ndarray) -> int:
    """How many groups a column's `values` name, or zero if they name none.

    They do if its words are named like a customer or an id, or if it has many values whose rows agree in their labels.
    The rows of one whole number must agree more than with those of the next, which a measurement's do not.
    """
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values, is_pair, agree = values[order], np.diff(values[order]) == 0, np.diff(codes[order]) == 0
    count, by_chance = len(values) - int(is_pair.sum()), float(np.sum((np.bincount(codes) / len(codes)) ** 2))
    if not isinstance(encoder, Number):
        if names_group(encoder.name) and isinstance(encoder, Category):  # the text of a "subject" is no person
            return count * (count >= _MIN_NAMED_GROUPS)
        sizes = np.unique(values, return_counts=True)[1]
        if _MIN_NAMED_GROUPS * (sizes @ sizes) > len(values) ** 2:  # a few values have most rows, as types do
            return 0
        if names_id(encoder.name):
            return count * (count >= _MIN_CODED_GROUPS)
        are_codes = isinstance(encoder, Category) and all(
            any(map(str.isdigit, level)) for level in encoder.levels if level
        )
        min_groups, usual = _MIN_CODED_GROUPS if are_codes else _MIN_GROUPS, by_chance
    else:
        min_groups, usual = _MIN_GROUPS, agree[~is_pair].mean() if count > 1 else 1
        usual += 2 / max(count, 1) ** 0.5  # four standard errors of that
    if count < min_groups or is_pair.sum() < max(_MIN_ROWS, _MIN_RETURNING * len(values)):
        return 0
    return count * bool(agree[is_pair].mean() - usual > _MIN_AGREEMENT * (1 - by_chance))
