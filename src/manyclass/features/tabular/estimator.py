"""A table of mixed columns as one matrix."""

import os
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from manyclass.compute.sparse import as_dense
from manyclass.core.validation import sample_weights
from manyclass.data.frames import table_of
from manyclass.data.lists import as_words, with_lists_as_in, with_lists_spread
from manyclass.data.sparse_column import SPARSE
from manyclass.data.table import Column, Table
from manyclass.features.bio.sequences import sequence_type
from manyclass.features.embeddings.embedder import ENCODER
from manyclass.features.embeddings.encoders import (
    IMAGE,
    Embedded,
    EncodedColumn,
    TextEmbeddingEncoder,
    hint_at_images,
    holds_pictures,
    with_vectors,
)
from manyclass.features.tabular.column_types import CONSTANT, ENCODERS, ID, guess_type
from manyclass.features.tabular.encoders import Category, Encoder, Number, Scaled, SparseEncoder, Text
from manyclass.features.tabular.number_groups import put_numbers
from manyclass.features.text.ngrams import is_of_characters
from manyclass.format.schema import Nested, Schema, Serializable, Strings, Value, adding
from manyclass.utils.errors import InputError, listed, quoted, suggestion

_MAX_DENSE_FLAGS = 200


class TableFeatures(TransformerMixin, Serializable, BaseEstimator):
    """Turns numbers, categories, booleans, dates, text, proteins, DNA, images and gaps into one float32 matrix.

    Takes a pandas, Polars or Arrow frame, whose columns are later matched by name, or an array. Id and constant
    columns are dropped. The matrix is sparse if there is text or a sequence, or more than 200 category values.

    Parameters
    ----------
    types : a dict from column name to "text", "category", "number", "boolean", "date", "time", "protein", "dna" or
        "image", in place of the guess. "date-dmy" and "date-mdy" also settle dates such as 01/02/2025. An array's
        columns are named "x0", "x1"...
    embeddings : a pretrained encoder, as for `SentenceEmbeddings` or `ImageFeatures`. Its vectors join the n-grams of
        each text, or take the place of each image's pixels.
    prompt : what an encoder of texts reads before each text, as for `SentenceEmbeddings`.
    n_jobs : how many threads encode texts and images. None is all cores.

    Attributes
    ----------
    types_ : the type of every column, or "id" or "constant" if it was dropped.

    Examples
    --------
    >>> TableFeatures().fit([["red", 1.5, "2025-01-31"], ["blue", None, "2025-02-01"]]).types_
    {'x0': 'category', 'x1': 'number', 'x2': 'date'}
    """

    schema = Schema(
        "table-features",
        4,
        {
            "n_features_in_": Value(int, size="columns"),
            "feature_names_in_": Strings("columns", as_array=True, optional=True),
            "_names": Strings("columns"),
            "_types": Strings("columns"),
            "_encoders": Nested(Encoder, many=True),
            "_is_sparse": Value(bool),
            "_number_weight": Value(float),
            "_file_columns": Strings(),
        },
        {3: adding()},
    )
    _file_columns: list[str] | tuple[()] = ()  # all those of the training file, to name a file without a header by
    _counter_names: tuple[str, ...] = ()  # where the rows are only a sample, whose gaps would hide a counter
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "types": [dict, None],
        "embeddings": [*ENCODER, None],
        "prompt": [str, None],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        *,
        types: dict[str, str] | None = None,
        embeddings: str | os.PathLike[str] | None = None,
        prompt: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.types = types
        self.embeddings = embeddings
        self.prompt = prompt
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the type of each column, and its scale or vocabulary. A `sample_weight` of k counts as k rows."""
        table, types, weights = self._checked(X, sample_weight)
        for encoder, column in (used := _encoders_for(table, types)):
            encoder.fit(column, weights)
        self._keep(table, types, [encoder for encoder, _ in used])
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit` and `transform` in one pass."""
        return self._fit(*self._checked(X, sample_weight))

    def _checked(self, X: object, sample_weight: object) -> tuple[Table, list[str], np.ndarray]:
        """The table to fit to, its columns' types, and its rows' weights."""
        self._validate_params()
        table = with_lists_spread(table_of(X), self.types)
        weights = sample_weights(sample_weight, len(table))
        return *self._typed(table, weights), weights

    def _typed(self, table: Table, weights: np.ndarray) -> tuple[Table, list[str]]:
        """With the vectors of its pictures and texts; and its columns' types."""
        types = self._choose_types(table if weights.all() else table.take(np.flatnonzero(weights)))
        if table.has_names and (self.embeddings is None or {IMAGE, "text"} & set(types)):
            hint_at_images(table, types, self.types or {})
        return with_vectors(table, types, self.embeddings, self.prompt, self.n_jobs), types

    def _fit(self, table: Table, types: list[str], weights: np.ndarray) -> Any:
        used = _encoders_for(table, types)
        blocks = [encoder.fit_encode(column, weights) for encoder, column in used]
        self._keep(table, types, [encoder for encoder, _ in used])
        return self._stacked(blocks)

    def _keep(self, table: Table, types: list[str], encoders: list[Encoder]) -> None:
        has_bag = any(isinstance(encoder, SparseEncoder) for encoder in encoders)
        flags = sum(encoder.width for encoder in encoders if isinstance(encoder, Category))
        n_scaled = sum(isinstance(encoder, Scaled) for encoder in encoders)
        self._names, self._types, self._encoders = table.names, types, encoders
        self._file_columns = ()
        self._is_sparse = has_bag or flags > _MAX_DENSE_FLAGS
        # Beside a text of unit length, all the numbers together get unit length too, or they would drown it.
        self._number_weight = n_scaled**-0.5 if has_bag and n_scaled else 1.0
        self.n_features_in_ = len(table.columns)
        self.__dict__.pop("feature_names_in_", None)
        if table.has_names:
            self.feature_names_in_ = np.array(table.names, dtype=object)

    def transform(self, X: Any) -> Any:
        """The float32 features, which are sparse if a column is text. Columns are matched by name, if they have one."""
        check_is_fitted(self, "n_features_in_")
        return self._transform(self._table_of(X), type(self).__name__)

    def _table_of(self, X: Any) -> Table:
        """New rows, with their lists read as training's were."""
        table = with_lists_as_in(table_of(X), self._names)
        table.refuse_repeated(self._used_names, self._known_names)
        return table.with_columns(list(map(as_words, table.columns)))

    def _transform(self, table: Table, owner: str) -> Any:
        encoders, columns = self._encoders, self._matched(table, owner)
        if self._is_sparse:
            return self._stacked([encoder.encode(column) for encoder, column in zip(encoders, columns, strict=True)])
        places = np.cumsum([0, *(encoder.width for encoder in encoders)])
        matrix = np.empty((len(table), places[-1]), np.float32)
        numbers = {at: encoder for at, encoder in enumerate(encoders) if isinstance(encoder, Number)}
        put_numbers(list(numbers.values()), [columns[at] for at in numbers], places[list(numbers)], matrix)
        for at in (at for at in range(len(encoders)) if at not in numbers):
            matrix[:, places[at] : places[at + 1]] = as_dense(encoders[at].encode(columns[at]))
        return matrix

    def _with_vectors(self, table: Table, owner: str) -> Table:
        """So that several uses of the same rows encode them once."""
        pairs = zip(self._encoders, self._matched(table, owner) if self._embedded else (), strict=False)
        encoded = {
            id(column): EncodedColumn.of(column, own.features) for own, column in pairs if isinstance(own, Embedded)
        }
        return (
            replace(table, columns=[encoded.get(id(column), column) for column in table.columns]) if encoded else table
        )

    @property
    def _embedded(self) -> list[Embedded]:
        return [encoder for encoder in self._encoders if isinstance(encoder, Embedded)]

    @property
    def _blocks(self) -> list[tuple[Encoder, slice]]:
        """Each encoder, and the place of its features."""
        ends = np.cumsum([0, *(encoder.width for encoder in self._encoders)]).tolist()
        return [(encoder, slice(*ends[at : at + 2])) for at, encoder in enumerate(self._encoders)]

    @property
    def _width(self) -> int:
        return sum(encoder.width for encoder in self._encoders)

    @property
    def types_(self) -> dict[str, str]:
        return dict(zip(self._names, self._types, strict=True))

    @property
    def _known_names(self) -> list[str]:
        return [*self._names, *self._file_columns]

    @property
    def _used_names(self) -> list[str]:
        return [encoder.name for encoder in self._encoders if not isinstance(encoder, TextEmbeddingEncoder)]

    def _shrink_numbers(self, matrix: Any) -> None:
        """Gives a dense matrix's numbers about unit length together, as a text has, in place and from now on.

        A flag's two values are first put as far apart as a coin's: a pixel that is seldom set must not outweigh others.
        """
        numbers = [(own, block.start) for own, block in self._blocks if isinstance(own, Scaled)]
        for encoder, place in [] if self._is_sparse else numbers:
            values = np.unique(matrix[:, place])
            factor = len(numbers) ** 0.5 * (float(values[1] - values[0]) / 2 if len(values) == 2 else 1)
            encoder.scale *= factor
            matrix[:, place] /= factor

    def _has(self, kind: type[Encoder]) -> bool:
        return any(isinstance(encoder, kind) for encoder in self._encoders)

    @property
    def _is_word(self) -> np.ndarray:
        """For each feature, whether it is a word of a text, or a run of words."""
        return np.concatenate(
            [
                ~is_of_characters(encoder.features._keys)
                if isinstance(encoder, Text)
                else np.zeros(encoder.width, bool)
                for encoder in self._encoders
            ]
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each feature, which starts with that of its column."""
        check_is_fitted(self, "n_features_in_")
        return np.array([name for encoder in self._encoders for name in encoder.feature_names()], dtype=object)

    def _choose_types(self, table: Table) -> list[str]:
        given = {}
        for name, kind in (self.types or {}).items():
            if (named := table.find(str(name))) is None:
                hint = suggestion(str(name), table.names)
                raise InputError(f"A type is given for {quoted(name)}, which is no feature column. {hint}")
            if kind not in (choices := [key for key in ENCODERS if (key == SPARSE) == (named.kind == SPARSE)]):
                raise InputError(
                    f"{quoted(kind)} is not a column type for {quoted(name)}. Choose from {listed(choices, 10)}."
                )
            given[named.name] = kind
        if table.names == ["text"] and not table.has_names:
            if not given and holds_pictures(table.columns[0], is_alone=True):
                return [IMAGE]
            sample = table.columns[0].take(np.arange(0, len(table), 1 + len(table) // 500)).strings()
            return [given.get("text") or sequence_type(sorted(set(sample))) or "text"]
        guesses = [
            given.get(own.name) or (ID if own.name in self._counter_names else guess_type(own, may_be_id=True))
            for own in table.columns
        ]
        if not set(guesses) - {ID, CONSTANT}:  # with nothing else to learn from, what looks like an id may be a code
            guesses = [guess_type(column, may_be_id=False) for column in table.columns]
        if not set(guesses) - {CONSTANT}:  # the model will be the classes' shares
            return ["category"] * len(guesses)
        if [kind for kind in guesses if kind not in (ID, CONSTANT)] == ["category"]:
            at = guesses.index("category")
            if table.names[at] not in given and _has_phrases(table.columns[at]):
                guesses[at] = "text"
        return guesses

    def _matched(self, table: Table, owner: str) -> list[Column]:
        """The column for each encoder."""
        columns = dict(zip(self._used_names, self._used_columns(table, owner), strict=True))
        return [columns[encoder.name] for encoder in self._encoders]

    def _used_columns(self, table: Table, owner: str) -> list[Column]:
        """By name where there are names, and otherwise by position."""
        wanted, was_named = self._used_names, hasattr(self, "feature_names_in_")
        if table.has_keys and set(table.names) >= set(self._names):
            return [column for name in wanted if (column := table.find(name)) is not None]
        is_counted = table.has_keys and table.names == list(map(str, range(len(table.columns))))  # as an array's
        if table.has_names or (table.has_keys and not is_counted):
            found = [table.find(name) for name in wanted]
            missing = [name for name, column in zip(wanted, found, strict=True) if column is None]
            if not missing:
                return [column for column in found if column is not None]
            if was_named if table.has_names else len(missing) < len(wanted):
                others = [name for name in table.names if name not in wanted]
                hint = f" It has {listed(others)}; rename or add a column." if others else " Add it."
                raise InputError(f"The data has no column {listed(missing)}, which the model was trained on.{hint}")
        if len(table.columns) == len(self._names):
            return [column for column, kind in zip(table.columns, self._types, strict=True) if kind in ENCODERS]
        if table.names in (["text"], [IMAGE]) and len(wanted) == 1 and was_named:
            return list(table.columns)
        raise InputError(
            f"X has {len(table.columns)} features, but {owner} is expecting {len(self._names)} features as input: "
            f"{listed(self._names)}."
        )

    def _stacked(self, blocks: list[Any]) -> Any:
        if not self._is_sparse:
            return np.vstack([as_dense(block).T for block in blocks]).T.copy()
        factors = (1 if isinstance(encoder, Embedded) else self._number_weight for encoder in self._encoders)
        blocks = [
            block if sp.issparse(block) else sp.csr_array(block * factor)
            for block, factor in zip(blocks, factors, strict=True)
        ]
        return blocks[0] if len(blocks) == 1 else sp.hstack(blocks, format="csr")

    def is_consistent(self) -> bool:
        used = [name for name, kind in self.types_.items() if kind in ENCODERS]
        are_read = used == self._used_names and {own.name for own in self._embedded} <= set(used)
        return bool(used) and are_read and len(self.types_) == len(self._names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _encoders_for(table: Table, types: list[str]) -> list[tuple[Encoder, Column]]:
    """Unfitted encoders, each with its column."""
    used: list[tuple[Encoder, Column]] = []
    for column, kind in zip(table.columns, types, strict=True):
        used += [(ENCODERS[kind](column.name), column)] if kind in ENCODERS else []
        used += (
            [(TextEmbeddingEncoder(column.name), column)]
            if kind == "text" and isinstance(column, EncodedColumn)
            else []
        )
    return used


def _has_phrases(column: Column) -> bool:
    """A lone column of phrases is text however often they repeat, since new phrases will share their words."""
    return any((" " in cell or not cell.isascii()) and any(map(str.isalpha, cell)) for cell in column.distinct[0])
