"""What each word and column of a row adds to the lead of its prediction over the runner-up.

For a linear model that is exact. An ensemble of trees credits each split on the row's paths. Any other model is
explained by occlusion: what the lead would lose without the word, or if the cell were average or missing. A blend sums
its members.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix
from manyclass.core.model import Input
from manyclass.data.table import Column, Table
from manyclass.explanations.model_view import ModelView
from manyclass.explanations.words import word_parts
from manyclass.features.embeddings.encoders import Embedded
from manyclass.features.tabular.date_encoders import CYCLES, Cyclic
from manyclass.features.tabular.encoders import Encoder, Text
from manyclass.features.tabular.sparse import Sparse
from manyclass.utils.errors import shortened
from manyclass.utils.threads import slices

_BLOCK_CELLS = 2**21


class _Parts(NamedTuple):
    """Part i belongs to row `rows[i]`, and has the features `values[i]`."""

    rows: np.ndarray
    values: sp.csr_array
    name: Callable[[int], str]


def strongest(
    members: list[tuple[ModelView, Matrix]], X: Input, contests: np.ndarray, most: int
) -> list[list[tuple[str, float]]]:
    """For each row, the `most` parts that add most, with what they add. `contests` has each row's two classes.

    A second class of -1 has no score, as for a label against its absence.
    """
    found: list[list[tuple[str, float]]] = [[] for _ in contests]
    for of_members in zip(*(_credited(view, matrix, X, contests) for view, matrix in members), strict=True):
        parts, gains = of_members[0][0], np.sum([own for _, own in of_members], axis=0)
        order = np.lexsort((-gains, parts.rows))
        ranks = np.arange(len(order)) - np.searchsorted(parts.rows[order], parts.rows[order])
        for part in order[(ranks < most) & (gains[order] > 1e-9)].tolist():
            found[parts.rows[part]].append((parts.name(part), float(gains[part])))
    return [sorted(reasons, key=lambda reason: -reason[1])[:most] for reasons in found]


def _credited(view: ModelView, matrix: Matrix, X: Input, contests: np.ndarray) -> Iterator[tuple[_Parts, np.ndarray]]:
    """The rows' parts, which are the same for every member of a blend, with what each adds in this one."""
    leads = view.model.lead_contributions(matrix, contests)
    for parts in _parts_of(view, matrix, X):
        gains = _gains(view, matrix, parts, contests[parts.rows]) if leads is None else _shared(leads, matrix, parts)
        yield parts, view.factor * gains


def _parts_of(view: ModelView, matrix: Matrix, X: Input) -> Iterator[_Parts]:
    """The rows' parts: the words of each text, the entries of sparse features, and the other columns."""
    if view.features is None:
        yield _entries_of(matrix, slice(0, matrix.shape[1]), view.feature_name)
        return
    assert isinstance(X, Table)
    sources = list(zip(view.blocks, view.features.match_columns(X, "AutoClassifier"), strict=True))
    texts = [(encoder, block, column) for (encoder, block), column in sources if isinstance(encoder, Text)]
    for text, block, column in texts:
        yield _words_of(text, column, matrix, block, f"{shortened(text.name)}: " * (len(view.features.used_names) > 1))
    for encoder, block in view.blocks:
        if isinstance(encoder, Sparse):
            yield _entries_of(matrix, block, encoder.own_names.__getitem__)
    if others := [(*place, column) for place, column in sources if not isinstance(place[0], Text | Sparse)]:
        yield _columns_of(others, matrix, view.is_raw)


def _entries_of(matrix: Matrix, block: slice, name_of: Callable[[int], str]) -> _Parts:
    cells = sp.coo_array(matrix[:, block])
    values = sp.csr_array((cells.data, cells.col + block.start, np.arange(cells.nnz + 1)), (cells.nnz, matrix.shape[1]))
    return _Parts(cells.row, values, lambda part: shortened(name_of(cells.col[part])))


def _words_of(encoder: Text, column: Column, matrix: Matrix, block: slice, prefix: str) -> _Parts:
    rows, words, split = word_parts(encoder.features, column.strings(), sp.csr_array(matrix[:, block]))
    values = sp.csr_array((split.data, split.indices + block.start, split.indptr), (len(rows), matrix.shape[1]))
    return _Parts(rows, values, lambda part: prefix + shortened(words[part]))


def _columns_of(sources: list[tuple[Encoder, slice, Column]], matrix: Matrix, is_raw: bool) -> _Parts:
    """A part for each cell, and for a date's month, weekday and hour.

    Raw values do not average zero, so their parts are NaN: removing one leaves it missing.
    """
    n_rows, features = matrix.shape[0], np.concatenate([np.r_[block] for _, block, _ in sources])
    kinds = [(own, column, *unit) for own, block, column in sources for unit in _units(own, block, is_raw).items()]
    owners = np.arange(len(kinds)).repeat([width for *_, width in kinds])
    cells = sp.coo_array(np.full((n_rows, len(features)), np.nan) if is_raw else matrix[:, features])
    places = cells.row.astype(np.intp) * len(kinds) + owners[cells.col], features[cells.col]

    def name(part: int) -> str:
        encoder, column, unit, _ = kinds[part % len(kinds)]
        if isinstance(encoder, Embedded):
            return f"{shortened(column.name)} as a whole"
        if not (cell := (own := column.take(np.array([part // len(kinds)]))).strings()[0].strip()):
            return f"{shortened(column.name)} is empty"
        if unit and isinstance(encoder, Cyclic):
            return f"{shortened(column.name)} {unit} = {encoder.place_name(unit, encoder.values(own, learn=False))}"
        return f"{shortened(column.name)} = {shortened(cell)}"

    values = sp.csr_array((cells.data, places), (n_rows * len(kinds), matrix.shape[1]))
    return _Parts(np.arange(n_rows).repeat(len(kinds)), values, name)


def _units(encoder: Encoder, block: slice, is_raw: bool) -> dict[str, int]:
    """How many features a column has for itself, under "", and then for each cycle of the calendar."""
    cycles = {unit: 1 if is_raw else len(CYCLES[unit]) for unit in encoder.units} if isinstance(encoder, Cyclic) else {}
    return {"": block.stop - block.start - sum(cycles.values())} | cycles


def _shared(leads: sp.csr_array, matrix: Matrix, parts: _Parts) -> np.ndarray:
    """Each part's fraction of what its features add. A part that is NaN has the whole feature."""
    if not (cells := parts.values.tocoo()).nnz:
        return np.zeros(len(parts.rows))
    places = parts.rows[cells.row], cells.col
    with np.errstate(divide="ignore", invalid="ignore"):
        fractions = np.nan_to_num(cells.data / matrix[places], nan=1, posinf=0, neginf=0)
    return np.bincount(cells.row, fractions * leads[places], len(parts.rows))


def _gains(view: ModelView, matrix: Matrix, parts: _Parts, contests: np.ndarray) -> np.ndarray:
    """What each part adds to the lead: from the model's weights, or else from the change in its scores."""
    if (weights := view.weights) is not None:
        cells = parts.values.tocoo()
        winning, losing = (weights[cells.col, own[cells.row]] * (own[cells.row] >= 0) for own in contests.T)
        return np.bincount(cells.row, cells.data * (winning - losing), len(parts.rows))

    usual = view.scores(matrix)
    width = matrix.nnz // matrix.shape[0] if sp.issparse(matrix) else matrix.shape[1]
    gains, step = np.zeros(len(parts.rows)), max(1, _BLOCK_CELLS // (width + usual.shape[1]))
    for block in slices(len(gains), step):
        rows, values = parts.rows[block], parts.values[block].astype(matrix.dtype)
        changes = usual[rows] - view.scores(matrix[rows] - values)
        gains[block] = (np.take_along_axis(changes, contests[block], axis=1) * (contests[block] >= 0)) @ [1.0, -1.0]
    return gains
