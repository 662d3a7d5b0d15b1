"""Drift in the columns: counting new rows in bounded memory, and testing the counts against a `Profile`."""

from collections import Counter
from itertools import pairwise

import numpy as np

from manyclass.data.table import Column, Table
from manyclass.decision.domain import UNSEEN
from manyclass.decision.share_tests import ShareTest, effect_size
from manyclass.features.embeddings.encoders import ImageEncoder, TextEmbeddingEncoder
from manyclass.features.tabular.cell_values import category_codes, digest_origin, used_columns
from manyclass.features.tabular.date_encoders import Cyclic
from manyclass.features.tabular.encoders import Boolean, Category, Encoder, Scaled, Text
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.profile import Profile, level_weights, measures
from manyclass.features.tabular.sparse import Sparse
from manyclass.features.text.model import MIN_ROWS_TO_NAME
from manyclass.features.text.ngram_counts import NgramAccumulator, NgramCounts, strings_of
from manyclass.features.text.vocabulary import UNKNOWN
from manyclass.features.text.word_shares import Words, WordShares, stride_for
from manyclass.runtime.drift.levels import level_shares
from manyclass.runtime.drift.result import VALUE, WORD, ColumnDrift, Share
from manyclass.utils.errors import shortened

_COUNTED_WORDS, _COUNTED_VALUES = 100_000, 2000  # past these, the rarer half is forgotten
_MAX_LISTED = 10
_KINDS = 4  # of test for one column, at most: empty cells, ranges or levels, unknown ones, and words


class ColumnCounts:
    """The counts of all used columns. Without a `profile`, only unknown words and categories are reported."""

    def __init__(self, features: TableEncoder, profile: Profile | None) -> None:
        self._features, self._profile = features, profile
        self._encoders = [own for own in features.encoders_ if not isinstance(own, TextEmbeddingEncoder)]
        self._below = np.zeros(profile.shares.shape if profile else 0)
        self._categories = {at: _CategoryCounts(own) for at, own in enumerate(self._encoders) if type(own) is Category}
        self._texts = {at: _WordCounts(own) for at, own in enumerate(self._encoders) if type(own) is Text}
        if profile is not None:
            ends = np.cumsum([len(own.counts) for own in self._categories.values()], dtype=np.intp)
            levels = [] if profile.levels is None else np.split(profile.levels, ends[:-1])
            self._levels_before = dict(zip(self._categories, levels, strict=True))
            self._words_before = dict(zip(self._texts, profile.words, strict=True))

    def add(self, table: Table) -> None:
        pairs = used_columns(self._features, table)
        if self._profile is not None:
            for places, values in measures(pairs):
                self._below[places] += self._profile.weights_below(places, values, np.ones(len(table)))
        for place, counts in (self._categories | self._texts).items():
            counts.add(pairs[place][1])

    def tested(self, n_rows: int, log_risk: float) -> list[ColumnDrift]:
        """Test every column, and list the largest changes first. `log_risk` is the log of the family-wise error."""
        if (profile := self._profile) is None:
            return [self._untested(place, n_rows) for place in range(len(self._encoders))]
        test = ShareTest(profile.n_effective, n_rows, log_risk).among(_KINDS * len(self._encoders))
        found = [self._tested(place, profile, n_rows, test) for place in range(len(self._encoders))]
        return sorted(found, key=lambda column: -_size(column.changes[0]) if column.moved else 0)

    def _tested(self, place: int, profile: Profile, n_rows: int, plain_test: ShareTest) -> ColumnDrift:
        """Test one column. `plain_test` assumes independent rows, and is corrected here by the design effect."""
        encoder, effect = self._encoders[place], profile.design_effect_of(place)
        test, unknown, new_values = plain_test.deflated(effect), None, list[Share]()
        before, now = profile.shares[place].astype(np.float64), self._below[place] / n_rows
        empty = Share("empty", None, float(before[-1]), float(now[-1]), bool(test.moved(before[-1], now[-1])))
        if category := self._categories.get(place):
            shares = changes = category.tested(self._levels_before[place], n_rows, test)
            new_values = category.new_values(n_rows)
        else:
            shares, changes = _ranges(encoder, profile.edges[place], before, now, test)
        if text := self._texts.get(place):
            words = self._words_before[place]
            word_test = plain_test._replace(n_before=words.n_effective)
            unknown, new_values = text.unknown_share(words, n_rows, word_test.deflated(effect)), text.new_values(n_rows)
            changes = [*changes, unknown, *text.risen(words, n_rows, word_test.deflated(profile.group_size))]
        counted = [empty] if encoder.name in profile.timed else [empty, *changes]
        moved = sorted((share for share in counted if share.moved), key=_size, reverse=True)
        shares = shares + [empty] * bool(empty.before or empty.now)
        return ColumnDrift(encoder.name, encoder.type_name, moved, shares, unknown, new_values)

    def _untested(self, place: int, n_rows: int) -> ColumnDrift:
        encoder, text, category = self._encoders[place], self._texts.get(place), self._categories.get(place)
        unknown = None if text is None else Share("unknown words", None, None, text.unknown / n_rows)
        counts = text or category
        return ColumnDrift(
            encoder.name, encoder.type_name, [], [], unknown, counts.new_values(n_rows) if counts else []
        )


class _CategoryCounts:
    """Counts the rows with each level, and with each of the commonest unseen values."""

    def __init__(self, encoder: Category) -> None:
        self._encoder, self.counts, self._unseen = encoder, np.zeros(len(encoder.levels) + 1), Counter[str]()

    def add(self, column: Column) -> None:
        (cells, places), codes = column.distinct, category_codes(self._encoder, column)
        self.counts += level_weights(self._encoder, codes, np.ones(len(codes)))
        self._unseen.update(shortened(cells[place]) for place in places[codes == UNSEEN].tolist())
        if len(self._unseen) > _COUNTED_VALUES:
            self._unseen = Counter(dict(self._unseen.most_common(_COUNTED_VALUES // 2)))

    def new_values(self, n_rows: int) -> list[Share]:
        commonest = self._unseen.most_common(_MAX_LISTED)
        return [Share(VALUE, cell, None, count / n_rows) for cell, count in commonest if count >= MIN_ROWS_TO_NAME]

    def tested(self, levels: np.ndarray, n_rows: int, test: ShareTest) -> list[Share]:
        """The shares of the levels that changed most, and of unseen ones."""
        before, now, names = levels.astype(np.float64), self.counts / n_rows, self._encoder.levels
        seen = np.flatnonzero((before + now)[:-1])
        shares = level_shares(VALUE, [names[at] for at in seen], before[seen], now[seen], test)[:_MAX_LISTED]
        unseen = Share("new values", None, float(before[-1]), float(now[-1]), bool(test.rose(before[-1], now[-1])))
        return shares + [unseen] * bool(unseen.before or unseen.now)


class _WordCounts:
    """Counts the rows with each common word. `unknown` sums each row's fraction of unknown words."""

    def __init__(self, encoder: Text) -> None:
        self._vectorizer, self._words, self.unknown = encoder.features, NgramAccumulator(_COUNTED_WORDS), 0.0

    def add(self, column: Column) -> None:
        texts = column.strings()
        for start in range(stride := stride_for(texts)):
            words = Words.of(self._vectorizer, texts[start::stride])
            self.unknown += float(words.fractions(words.are_unknown(self._vectorizer)).sum())
            self._words.add(words.counts())

    def new_values(self, n_rows: int) -> list[Share]:
        counts = self._words.counts
        unknown = counts.take(np.flatnonzero(self._vectorizer.vocabulary.find(counts.keys) == UNKNOWN))
        commonest = unknown.take(unknown.commonest(MIN_ROWS_TO_NAME, _MAX_LISTED))
        return [Share(WORD, word, None, count / n_rows) for word, count in _spelled(commonest)]

    def unknown_share(self, profile: WordShares, n_rows: int, test: ShareTest) -> Share:
        now = self.unknown / n_rows
        return Share("unknown words", None, profile.unknown, now, bool(test.rose(profile.unknown, now)))

    def risen(self, profile: WordShares, n_rows: int, test: ShareTest) -> list[Share]:
        """The words whose share of the rows rose most."""
        counts = self._words.counts
        before, now = profile.of(counts.keys), counts.frequencies / n_rows
        risen = np.flatnonzero(test.among(len(now) + len(profile.keys)).rose(before, now))
        risen = risen[np.argsort(-effect_size(before[risen], now[risen]))[:_MAX_LISTED]]
        found = zip(_spelled(counts.take(risen)), before[risen].tolist(), strict=True)
        return [Share(WORD, word, old, count / n_rows, True, old == profile.floor) for (word, count), old in found]


def _spelled(counts: NgramCounts) -> list[tuple[str, float]]:
    return list(zip(map(shortened, strings_of(counts.spellings)), counts.frequencies.tolist(), strict=True))


def _ranges(
    encoder: Encoder, edges: np.ndarray, before: np.ndarray, now: np.ndarray, test: ShareTest
) -> tuple[list[Share], list[Share]]:
    """The fraction of rows in each bin; and, if the distribution moved, the side of an edge that gained most."""
    edges, firsts = np.unique(edges, return_index=True)
    filled, names = (1 - before[-1], 1 - now[-1]), _edge_names(encoder, edges)
    below = before[firsts], now[firsts]
    between = (np.diff(np.r_[0, own, total]).clip(0).tolist() for own, total in zip(below, filled, strict=True))
    labels = [_side(encoder, names[0], False), *(_span(encoder, *ends) for ends in pairwise(names))]
    labels.append(_side(encoder, names[-1], True))
    if isinstance(encoder, Boolean):
        labels = ["true" if edge > 0 else "false" for edge in (-1, *edges)]
    shares = [Share(label, None, *own) for label, *own in zip(labels, *between, strict=True) if max(own) > 1e-3]
    if min(filled) <= 0:
        return shares, []
    old, new = ((own / total).clip(0, 1) for own, total in zip(below, filled, strict=True))
    has_moved = test.on_fractions(*filled).among(len(edges)).moved(old, new)
    if not has_moved.any():
        return shares, []
    at = int((np.abs(new - old) * has_moved).argmax())
    is_above = bool(new[at] < old[at])
    was, is_now = (abs(is_above - float(own[at])) for own in (old, new))
    label = _side(encoder, names[at], is_above) + ", if filled" * bool(min(filled) < 1)
    return shares, [Share(label, None, was, is_now, moved=True)]


def _edge_names(encoder: Encoder, edges: np.ndarray) -> list[str]:
    """The edges as a reader would write them, with enough digits to tell them apart."""
    values = edges.astype(np.float64) + digest_origin(encoder)
    if isinstance(encoder, Cyclic):
        return [encoder.format_value(value) for value in values.clip(-6e10, 25e10)]  # the years 68 to 9892
    digits = 2 - int(np.floor(np.log10(np.diff(edges).min() if len(edges) > 1 else 1)))
    return [f"{round(value, digits):,.15g}" for value in values.tolist()]


def _side(encoder: Encoder, name: str, is_above: bool) -> str:
    """Describe one side of an edge, as in "under 3.5" or "after 2020-01-01"."""
    if isinstance(encoder, Boolean):
        return str(is_above).lower()
    sides = ("before", "after") if isinstance(encoder, Cyclic) else ("under", "over")
    return f"{sides[is_above]} {name}{_unit(encoder)}"


def _span(encoder: Encoder, low: str, high: str) -> str:
    return f"{low} to {high}{_unit(encoder)}"


def _unit(encoder: Encoder) -> str:
    if isinstance(encoder, ImageEncoder):
        return " from the mean picture"
    return "" if isinstance(encoder, Scaled) else " features" if isinstance(encoder, Sparse) else " characters"


def _size(share: Share) -> float:
    return float(effect_size(share.before or 0, share.now))
