"""The features of rows that have no given label: the classes' names, and a sample of the unlabelled rows.

Only their texts and images are read. Other columns count as average or unseen, so no odd cell there can do harm.
"""

import contextlib
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from manyclass.auto.few_labels.propagation import cosines
from manyclass.core.model import Input
from manyclass.core.validation import as_scipy
from manyclass.data.frames import table_of
from manyclass.data.lists import as_words
from manyclass.data.table import Column
from manyclass.features.embeddings.embedder import keeping_vectors
from manyclass.features.embeddings.encoders import Embedded, ImageEncoder, TextEmbeddingEncoder
from manyclass.features.tabular.cell_values import column_digests
from manyclass.features.tabular.encoders import Encoder, Text
from manyclass.features.tabular.model import TableEncoder
from manyclass.utils import progress
from manyclass.utils.errors import InputError, collecting_warnings
from manyclass.utils.threads import OutOfTime, slices

_BATCH_ROWS = 1000
_COPY_COSINE = 0.95


def reads_content(encoder: Encoder) -> bool:
    """Whether it reads a text, or gives the vectors of a pretrained encoder."""
    return isinstance(encoder, Text) or (isinstance(encoder, Embedded) and encoder.features.pretrained_ is not None)


def content_columns(features: TableEncoder, X: Input) -> list[Column | None]:
    """The column of `X` for each encoder that reads content. Where columns have names, it needs no others."""
    wanted = [own.name if reads_content(own) else None for own in features.encoders_]
    try:
        table = table_of(X)
        found = {name: table.find(name) for name in wanted if name is not None}
        if not (table.has_names and all(found.values())):
            found = dict(zip(features.used_names, features.used_columns(table, "AutoClassifier"), strict=True))
    except InputError as error:
        raise InputError(f"X_unlabelled must be like X. {error}") from error
    return [as_words(column) if name is not None and (column := found[name]) else None for name in wanted]


def name_features(features: TableEncoder, texts: list[str]) -> sp.csr_array:
    """The features of rows that have one of these `texts` in every column of texts."""
    column = Column("name", np.array(texts, object), range(len(texts)))
    return _encoded(
        features, [column if isinstance(own, Text | TextEmbeddingEncoder) else None for own in features.encoders_]
    )


def unlabelled_features(
    features: TableEncoder, columns: list[Column | None], labelled: sp.csr_array, count: int, seed: int
) -> sp.csr_array:
    """The features of up to `count` different rows of the `content_columns`, or of as many as there is time for.

    Empty rows are left out. So are duplicates and near-duplicates of `labelled` rows, which would leak a fold's
    held-out rows into its training.
    """
    chosen, parts = _sample(features, columns, count, seed), [labelled[:0]]
    with contextlib.suppress(OutOfTime), collecting_warnings():
        for block in slices(len(chosen), _BATCH_ROWS):
            progress.report(f"Reading the rows without a label: {block.start:,} of {len(chosen):,}")
            rows = _encoded(features, [column and column.take(chosen[block]) for column in columns])
            parts.append(rows[_are_new(features, rows, labelled)])
    return sp.vstack(parts, "csr")


def _sample(features: TableEncoder, columns: list[Column | None], count: int, seed: int) -> np.ndarray:
    """The places of up to `count` rows. Texts are drawn by digest, so that order and duplicates do not matter."""
    pairs = enumerate(zip(features.encoders_, columns, strict=True))
    texts = [column_digests(own, column, seed + at) for at, (own, column) in pairs if column and isinstance(own, Text)]
    if not texts or features.has_encoder(ImageEncoder):
        return np.random.default_rng(seed).permutation(_length(columns))[:count]
    return np.unique(np.sum(texts, axis=0, dtype=np.uint64), return_index=True)[1][:count]


def _are_new(features: TableEncoder, rows: sp.csr_array, labelled: sp.csr_array) -> np.ndarray:
    """Marks the rows that are neither empty nor nearly the same as a labelled one."""
    is_content = np.repeat(list(map(reads_content, features.encoders_)), [own.width for own in features.encoders_])
    nearest = [near.max(axis=1) for _, near in cosines(rows[:, is_content], labelled[:, is_content])]
    return (np.concatenate(nearest) < _COPY_COSINE) & (np.diff(rows.indptr) > 0)


def _length(columns: Sequence[Column | None]) -> int:
    return max(len(column) for column in columns if column is not None)


def _encoded(features: TableEncoder, columns: Sequence[Column | None]) -> sp.csr_array:
    """The features of a column for each encoder, which are zero where there is none."""

    def block(encoder: Encoder, column: Column | None) -> sp.csr_array:
        if column is None:
            return sp.csr_array((_length(columns), encoder.width), dtype=np.float32)
        # `Text.encode` would refuse a batch that has only numbers.
        matrix = encoder.features.vectorize(column.strings()) if isinstance(encoder, Text) else encoder.encode(column)
        return sp.csr_array(as_scipy(matrix))

    with keeping_vectors():
        return sp.hstack(list(map(block, features.encoders_, columns)), "csr", np.float32).sorted_indices()
