"""What the columns of a model's own rows looked like, as shares of the rows. New rows are set beside this.

Every cell has a measure: a number or date is itself, a text or sequence its length, a picture its distance from the
mean one, and sparse features their count. A column's measures are counted below a few edges, near its quantiles.
Categories and words are counted one by one.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from manyclass.data.identifiers import holds_times, names_time
from manyclass.data.table import Column, Table
from manyclass.decision.domain import UNSEEN
from manyclass.decision.share_tests import design_effect, effective_size
from manyclass.features.embeddings.encoders import ImageEncoder
from manyclass.features.tabular.cell_values import category_codes, column_cells, digest_origin, used_columns
from manyclass.features.tabular.date_encoders import Date
from manyclass.features.tabular.encoders import Category, Encoder, Number, Scaled, Text, value_groups
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.sparse import Sparse
from manyclass.features.text.word_shares import Words, WordShares, stride_for
from manyclass.format.schema import Array, Nested, Schema, Serializable, Strings, Value

# Each edge's quantile, and whether it lies above that value or below. Only the outermost look away from the middle.
_EDGES = ((0.02, False), (0.1, True), (0.25, True), (0.5, True), (0.75, False), (0.9, False), (0.98, True))
_FEW_EDGES, _MANY_COLUMNS = _EDGES[1::2], 1000
_RECORD_BYTES = 600  # of a record's index and its arrays' headers
_JUDGED_LEVELS = 20  # the commonest, by which a category's design effect is measured

Pairs = list[tuple[Encoder, Column]]


class ProfiledRows(NamedTuple):
    """The ascending `places` of some rows of a `table`, with their `weights`. `groups` are for all its rows.

    If the features were fitted to the table, `copies` says how often each of those rows counted then.
    """

    table: Table
    places: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None = None
    copies: np.ndarray | None = None

    def every(self, stride: int) -> "ProfiledRows":
        copies = None if self.copies is None else self.copies[::stride]
        return self._replace(places=self.places[::stride], weights=self.weights[::stride], copies=copies)

    @property
    def own_groups(self) -> np.ndarray | None:
        return None if self.groups is None else self.groups[self.places]

    @property
    def units(self) -> np.ndarray:
        """Equal for the rows of the table that are left out together, to tell what a new row would find unknown."""
        return np.arange(len(self.table)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]


class Profile(Serializable):
    """For each used column, the `shares` of the rows whose measure is below each of its `edges`, and last is missing.

    `levels` has, for each category in turn, the share of each level and then of unseen ones. The `n_rows` are worth
    `n_effective` of equal weight. If they came in groups, a column has fewer by its `design_effects`, and its words by
    the `group_size`. The `timed` columns say when a row came. `untested` is the share of the rows that the held-out
    ones misrepresent.
    """

    schema = Schema(
        "profile",
        1,
        {
            "n_rows": Value(int),
            **dict.fromkeys(("n_effective", "group_size", "untested"), Value(float)),
            "edges": Array(("float32",), ("columns", "edges")),
            "shares": Array(("float16",), ("columns", "shares")),
            "levels": Array(("float16",), ("levels",), nullable=True),
            "design_effects": Array(("float32",), ("columns",), nullable=True),
            "words": Nested(WordShares, many=True),
            "timed": Strings(),
        },
    )
    levels: np.ndarray | None
    design_effects: np.ndarray | None
    untested = 0.0

    def __init__(self, n_columns: int, n_edges: int, weights: np.ndarray, groups: np.ndarray | None) -> None:
        """A blank profile for rows with these weights and groups."""
        self.n_rows, self.n_effective, self.group_size = len(weights), effective_size(weights), 1.0
        self.edges = np.zeros((n_columns, n_edges), np.float32)
        self.shares = np.zeros((n_columns, n_edges + 1), np.float16)
        self.levels = self.design_effects = None
        self.words, self.timed = list[WordShares](), list[str]()
        if groups is not None:
            totals = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
            self.group_size = max(self.n_effective / effective_size(totals), 1.0)
            self.design_effects = np.ones(n_columns, np.float32)

    @classmethod
    def fitted(cls, features: TableEncoder, rows: ProfiledRows, size_budget: float = np.inf) -> Self | None:
        """The profile of the rows, in about `size_budget` bytes of a file; or None if those are too few."""
        whole, rows = used_columns(features, rows.table), rows._replace(weights=rows.weights / rows.weights.sum())
        n_texts = sum(isinstance(encoder, Text) for encoder, _ in whole)
        size_budget -= _RECORD_BYTES * (1 + n_texts) + 2 * _level_count([encoder for encoder, _ in whole])
        is_roomy = len(whole) <= _MANY_COLUMNS and _column_bytes(len(_EDGES)) * len(whole) <= size_budget
        quantiles = _EDGES if is_roomy else _FEW_EDGES
        if (size_budget := size_budget - _column_bytes(len(quantiles)) * len(whole)) < 0:
            return None
        is_all = len(rows.places) == len(rows.table)
        pairs = whole if is_all else [(encoder, column.take(rows.places)) for encoder, column in whole]
        profile, levels = cls(len(pairs), len(quantiles), rows.weights, rows.own_groups), []
        for places, values in measures(pairs):
            profile.edges[places] = _edges_near(values, quantiles)
            profile.shares[places] = profile.weights_below(places, values, rows.weights).clip(max=1)
            for place, own in zip(places, values, strict=True) if rows.groups is not None else ():
                profile._allow_for_groups(place, np.vstack([own < profile.edges[place, :, None], np.isnan(own)]), rows)
        for place, (encoder, column) in enumerate(pairs):
            if isinstance(encoder, Category):
                levels.append(profile._level_shares(place, encoder, whole[place][1], rows))
            elif isinstance(encoder, Text):
                profile.words.append(profile._word_shares(place, encoder, column, rows, size_budget / n_texts))
            elif _says_when(encoder, column):
                profile.timed.append(encoder.name)
        profile.levels = np.concatenate(levels).clip(max=1).astype(np.float16) if levels else None
        return profile

    def weights_below(self, places: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For the columns at `places`, the weight of the `values` below each edge, and last of the missing ones."""
        marks = (*(values < edge[:, None] for edge in self.edges[places].T), np.isnan(values))
        return np.column_stack([np.einsum("ji,i->j", own, weights) for own in marks])

    def design_effect_of(self, place: int) -> float:
        return 1.0 if self.design_effects is None else float(self.design_effects[place])

    def _allow_for_groups(self, place: int, values: np.ndarray, rows: ProfiledRows) -> None:
        if self.design_effects is not None:
            effect = design_effect(values, rows.weights, rows.own_groups)
            self.design_effects[place] = max(self.design_effects[place], effect)

    def _level_shares(self, place: int, encoder: Category, whole: Column, rows: ProfiledRows) -> np.ndarray:
        """The share of each level, and last of unseen ones: in training, those that no other unit has."""
        codes = category_codes(encoder, whole)[rows.places]
        shares, is_unseen = level_weights(encoder, codes, rows.weights), codes == UNSEEN
        if rows.copies is not None:
            is_unseen |= category_codes(encoder, whole, rows.units)[rows.places] == UNSEEN
            shares[-1] = rows.weights @ is_unseen
        commonest = np.argsort(-shares[:-1])[:_JUDGED_LEVELS]
        self._allow_for_groups(place, np.vstack([codes == commonest[:, None], is_unseen]), rows)
        return shares

    def _word_shares(
        self, place: int, encoder: Text, column: Column, rows: ProfiledRows, size_budget: float
    ) -> WordShares:
        texts = column.strings()
        rows = rows.every(stride := stride_for(texts))
        words = Words.of(encoder.features, texts[::stride])
        if rows.copies is None:
            unknown = words.fractions(words.are_unknown(encoder.features))
        else:
            unknown = words.fractions(words.would_be_unknown(encoder.features, rows.units[rows.places], rows.copies))
        self._allow_for_groups(place, unknown[None], rows)
        return WordShares(words, rows.weights, unknown, size_budget)

    def suits(self, features: TableEncoder) -> bool:
        """Whether it is of these features' columns."""
        n_texts = sum(isinstance(encoder, Text) for encoder in features.encoders_)
        sizes = len(self.edges), len(self.words), 0 if self.levels is None else len(self.levels)
        return sizes == (len(features.used_names), n_texts, _level_count(features.encoders_))

    def is_consistent(self) -> bool:
        shares = np.r_[self.shares.ravel(), self.untested, () if self.levels is None else self.levels]
        effects = np.r_[self.group_size, () if self.design_effects is None else self.design_effects]
        are_shaped = self.edges.size > 0 and self.shares.shape[1] == self.edges.shape[1] + 1
        are_sizes = self.n_rows > 0 and self.n_effective > 0 and effects.min() >= 1
        return bool(are_shaped and are_sizes and shares.min() >= 0 and shares.max() <= 1)


def measures(pairs: Pairs) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of columns: their places, and their cells' measures less `digest_origin`, (n_columns, n_samples)."""
    scaled = {at: own for at, (own, _) in enumerate(pairs) if isinstance(own, Scaled)}
    places, origins = np.array(list(scaled), np.intp), np.array(list(map(digest_origin, scaled.values())))
    for group, values in value_groups(list(scaled.values()), [pairs[at][1] for at in scaled]):
        yield places[group], (values - origins[group, None]).astype(np.float32)
    for place, (encoder, column) in enumerate(pairs):
        if place not in scaled:
            yield np.array([place]), _measure(encoder, column)[None].astype(np.float32)


def _measure(encoder: Encoder, column: Column) -> np.ndarray:
    """The measures of a column that holds no numbers. A category has none, and is 0 unless it is missing."""
    if isinstance(encoder, Sparse):  # with any numbered features that training lacked, since only new rows have those
        cells = encoder.encode(column) if encoder.names else encoder.checked(column).cells
        return np.diff(np.cumsum(np.r_[0, cells.data != 0])[cells.indptr])
    zeros = 0 * column_cells(encoder, column)  # or NaN
    if isinstance(encoder, ImageEncoder):
        return zeros + np.linalg.norm(encoder.encode(column), axis=1)
    return zeros if isinstance(encoder, Category) else zeros + list(map(len, column.strings()))


def level_weights(encoder: Category, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of the rows with each level, and last with an unseen one."""
    is_filled, size = ~np.isnan(codes), len(encoder.levels) + 1
    return np.bincount(codes[is_filled].astype(np.intp) % size, weights[is_filled], size).astype(np.float64)


def _edges_near(values: np.ndarray, quantiles: tuple[tuple[float, bool], ...]) -> np.ndarray:
    """Each column's rising edges. One lies halfway from a quantile to the next value, so that no tie is split."""
    ordered, columns = np.sort(values, axis=1), np.arange(len(values))
    last = (np.count_nonzero(~np.isnan(values), axis=1) - 1).clip(0)
    low, high = np.nan_to_num(ordered[:, 0]), np.nan_to_num(ordered[columns, last])
    reach, edges = np.where(high > low, high - low, np.abs(high).clip(1)), []
    for quantile, is_above in quantiles:
        value = np.nan_to_num(ordered[columns, np.rint(quantile * last).astype(np.intp)])
        if is_above:
            place, beyond = np.count_nonzero(ordered <= value[:, None], axis=1), high + reach
        else:
            place, beyond = np.count_nonzero(ordered < value[:, None], axis=1) - 1, low - reach
        neighbour = np.where((place >= 0) & (place <= last), ordered[columns, place.clip(0, last)], np.nan)
        edges.append((value + np.where(np.isnan(neighbour), beyond, neighbour)) / 2)
    return np.sort(np.column_stack(edges), axis=1)


def _says_when(encoder: Encoder, column: Column) -> bool:
    """Whether it holds dates, or numbers such as years or timestamps."""
    if isinstance(encoder, Number) and names_time(encoder.name):
        values = encoder.values(column, learn=False)
        return holds_times(encoder.name, values[~np.isnan(values)])
    return isinstance(encoder, Date)


def _level_count(encoders: list[Encoder]) -> int:
    return sum(len(own.levels) + 1 for own in encoders if isinstance(own, Category))


def _column_bytes(n_edges: int) -> int:
    return 6 * (n_edges + 1)
