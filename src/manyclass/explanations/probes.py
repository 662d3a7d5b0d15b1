"""Small changes to an average row, each with a name that a reader knows: a word, a category, a high or low number."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.core.validation import as_scipy
from manyclass.explanations.model_view import ModelView
from manyclass.features.bio.sequences import Sequence
from manyclass.features.embeddings.encoders import Embedded
from manyclass.features.tabular.encoders import Category, Encoder, Scaled, SparseEncoder, Text
from manyclass.features.tabular.raw import raw_width
from manyclass.features.tabular.sparse import Sparse
from manyclass.features.text.ngram_counts import strings_of
from manyclass.utils.errors import shortened

_ENDS: dict[str, tuple[str, ...]] = {
    "number": ("{} is high", "{} is low"),
    "boolean": ("{} is true", "{} is false"),
    "date": ("{} is late", "{} is early"),
    "calendar": (),
    "time": ("{} is late", "{} is early"),
}
_UNSEEN = -1.0  # the raw code of no category


class Probes(NamedTuple):
    """Named perturbations: `changes` has a row for each name. `reach`, at most 1, down-weights the rare words."""

    names: list[str]
    changes: sp.csr_array
    reach: np.ndarray


def probes_of(view: ModelView, is_raw: bool, n_words: int, may_quote: bool) -> tuple[Probes, sp.csr_array]:
    """The probes, and the average row: in a table's raw values, or in its features."""
    if (features := view.features) is None:
        width = view.model.n_features_in_
        return _of_features([view.feature_name(column) for column in range(width)]), sp.csr_array((1, width))
    n_texts, parts = sum(isinstance(encoder, Text) for encoder in features.encoders_), []
    for encoder in features.encoders_:
        if isinstance(encoder, Scaled):
            parts.append(_of_scaled(encoder, is_raw, features.number_weight_))
        elif not may_quote or isinstance(encoder, Sequence | Embedded):  # no one k-mer or pixel tells a class
            parts.append(_single([], raw_width(encoder) if is_raw else encoder.width, [], []))
        elif isinstance(encoder, Text):
            parts.append(_of_words(encoder, n_words, f"{shortened(encoder.name)}: " * (n_texts > 1)))
        elif isinstance(encoder, Sparse):
            parts.append(_of_features(encoder.own_names))
        elif isinstance(encoder, Category):
            parts.append(_of_levels(encoder, is_raw))
    changes = sp.block_diag([part.changes for part in parts], format="csr")
    probes = Probes([name for part in parts for name in part.names], changes, np.concatenate([p.reach for p in parts]))
    usual = np.concatenate(list(map(_average, features.encoders_))) if is_raw else np.zeros(changes.shape[1])
    return probes, sp.csr_array(usual[None])


def _single(names: list[str], width: int, columns: list[int], steps: list[float]) -> Probes:
    """Probes that each change one column by one step."""
    arrays = np.array(steps), np.array(columns, np.int32), np.arange(len(names) + 1)
    return Probes(names, sp.csr_array(arrays, (len(names), width)), np.ones(len(names)))


def _of_features(names: list[str]) -> Probes:
    return Probes(names, sp.eye_array(len(names), format="csr"), np.ones(len(names)))


def _average(encoder: Encoder) -> np.ndarray:
    values = np.full(raw_width(encoder), 0.0 if isinstance(encoder, SparseEncoder | Embedded) else _UNSEEN)
    values[0] = encoder.mean if isinstance(encoder, Scaled) else values[0]
    return values


def _of_scaled(encoder: Scaled, is_raw: bool, weight: float) -> Probes:
    """Probes of a standard deviation up and down; then of any flags, such as for a missing value or a weekday."""
    ends = [end.format(shortened(encoder.name)) for end in _ENDS[encoder.type_name]]
    signs = [1, -1][: len(ends)]
    if is_raw:
        return _single(ends, raw_width(encoder), [0] * len(ends), [sign * encoder.scale for sign in signs])
    flags = [shortened(encoder.name) + name[len(encoder.name) :] for name in encoder.feature_names()[1:]]
    steps = [sign * weight for sign in signs] + [weight] * len(flags)
    return _single(ends + flags, encoder.width, [0] * len(ends) + list(range(1, encoder.width)), steps)


def _of_levels(encoder: Category, is_raw: bool) -> Probes:
    name, codes = shortened(encoder.name), range(len(encoder.levels))
    names = [f"{name} = {shortened(level)}" if level else f"{name} is empty" for level in encoder.levels]
    if is_raw:
        return _single(names, 1, [0] * len(codes), [code - _UNSEEN for code in codes])
    return _single(names, len(codes), list(codes), [1.0] * len(codes))


def _of_words(encoder: Text, count: int, prefix: str) -> Probes:
    """The commonest words, each as a text of its own, so that its character n-grams count with it."""
    features = encoder.features
    spellings, idf = np.array(strings_of(features.public_strings), dtype=object), features.idf_
    columns = np.flatnonzero(features.words_in == 1)
    columns = columns[[len(word) > 1 or not word.isascii() for word in spellings[columns]]][:count]
    # The tokeniser splits "didn't", and its first half is no word.
    halves = {
        spellings[at][:-2]: idf[at]
        for at in np.flatnonzero(features.words_in == 2)
        if spellings[at].endswith(("n t", "n '"))
    }
    words = [spellings[at] + "'t" * bool(halves.get(spellings[at], np.inf) < idf[at] + 0.1) for at in columns]
    if not words:
        return _single([], encoder.width, [], [])
    log_counts = features.unknown_idf_ + np.log(2) - idf[columns]
    return Probes(
        [prefix + shortened(word) for word in words],
        as_scipy(features.vectorize(words)),
        (log_counts / log_counts.max()) ** 0.5,
    )
