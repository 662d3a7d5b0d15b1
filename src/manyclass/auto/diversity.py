"""Choosing rows that stand for many doubtful rows and repeat each other little: weighted facility location.

Two rows are similar if they lie close together and the model hesitates between the same classes for both.
"""

import contextlib
from collections.abc import Sequence

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.distance.proximity import Measure, block, narrowed, others_of, rows_of
from manyclass.compute.distance.tiles import PRODUCT, SQUARED_DISTANCE
from manyclass.compute.sparse import CSR, Matrix
from manyclass.core.model import Input
from manyclass.core.rows import row_ranges
from manyclass.features.tabular.encoders import Text
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.text.model import TextVectorizer
from manyclass.solvers.facility_location import greedy_facilities
from manyclass.utils.errors import InputError

MAX_COMPARED = 4000  # rows whose similarities are all held at once

_BLOCK_ROWS, _JUDGED_ROWS = 256, 200


def points_of(features: TableEncoder | None, parts: Sequence[Input]) -> Matrix:
    """The rows of some tables or matrices as points, one below another.

    They are the model's features, except that a text gets the n-grams of these rows: a model that was trained on few
    rows does not know the words that tell the others apart.
    """
    if features is None:
        return _stacked(parts)
    matrix = _stacked([features.encode(part, "The model") for part in parts])
    blocks, is_other = list[Matrix](), np.ones(features.width, bool)
    for at, (encoder, place) in enumerate(features.blocks):
        if isinstance(encoder, Text):
            texts = [text for part in parts for text in features.match_columns(part, "The model")[at].strings()]
            with contextlib.suppress(InputError):  # they may hold no word
                blocks.append(TextVectorizer().fit_vectorize(texts, np.ones(len(texts))))
                is_other[place] = False
    return sparse.hstack([*blocks, sparse.take_columns(matrix, np.flatnonzero(is_other))]) if blocks else matrix


def diverse_rows(
    points: Matrix, top_codes: np.ndarray, top_probabilities: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """The places of up to `count` rows, the most useful first, given each row's likeliest classes and its weight.

    Too many rows to compare are split by their likeliest class, since rows of different classes have little in common.
    """
    points = narrowed(points, None, sparse.is_sparse(points))
    roots = np.sqrt(top_probabilities / top_probabilities.sum(axis=1, keepdims=True).clip(1e-30)).astype(np.float32)
    offsets = top_codes.shape[1] * np.arange(len(weights) + 1)
    beliefs = CSR(roots.ravel(), top_codes.ravel().astype(np.int32), offsets, (len(weights), top_codes.max() + 1))
    places, gains = [], []
    for part in np.array_split(np.argsort(top_codes[:, 0], kind="stable"), -(-len(weights) // MAX_COMPARED)):
        chosen, own = greedy_facilities(_similarity(points[part], beliefs[part]), weights[part], count)
        places.append(part[chosen])
        gains.append(own)
    return np.concatenate(places)[np.argsort(-np.concatenate(gains), kind="stable")[:count]]


def _similarity(points: Matrix, beliefs: CSR) -> np.ndarray:
    """The product of two factors for each pair of rows, both from 0 to 1.

    One falls with the squared distance, to zero at its median. The other is the Bhattacharyya coefficient of the rows'
    probabilities, whose square roots are their `beliefs`.
    """
    n_rows = points.shape[0]
    distance, product = Measure(SQUARED_DISTANCE), Measure(PRODUCT)
    by_place = rows_of(points, distance), others_of(points, distance)
    by_class = rows_of(beliefs, product), others_of(beliefs, product)
    sample = block(by_place[0], np.arange(0, n_rows, -(-n_rows // _JUDGED_ROWS)), by_place[1], distance)[:, :n_rows]
    apart = sample[(sample > 0) & np.isfinite(sample)]
    median, similarity = np.median(apart) if len(apart) else 1, np.empty((n_rows, n_rows), np.float32)
    for rows in row_ranges(n_rows, _BLOCK_ROWS):
        closeness = 1 - block(by_place[0], rows, by_place[1], distance).clip(max=median) / median
        similarity[rows] = (closeness * block(by_class[0], rows, by_class[1], product))[:, :n_rows]
    return similarity


def _stacked(matrices: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(matrices) if sparse.is_sparse(matrices[0]) else np.concatenate(matrices)
