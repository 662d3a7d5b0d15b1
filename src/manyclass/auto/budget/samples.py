"""Nested, stratified samples of the training rows, for a job that has no time for them all."""

from functools import cached_property

import numpy as np

from manyclass.auto.featurized import Featurized
from manyclass.core.folds import FOLDS
from manyclass.core.rows import take_rows
from manyclass.core.targets.sequence import SequenceTarget
from manyclass.model_selection.dataset import group_codes


class Samples:
    """An `order` of the rows that have weight, each beginning of which is a stratified sample.

    The first `n_needed` hold a row of each class for every fold, and the earliest and the latest row. Sequences stay
    whole. Groups need not: the folds keep them apart anyway, and parts of many tell more than a few whole ones.
    """

    def __init__(self, rows: Featurized, seed: int) -> None:
        self.rows, target, random = rows, rows.target, np.random.default_rng(seed)
        self._sequences = target.numbers if isinstance(target, SequenceTarget) else None
        shuffled = random.permutation(np.flatnonzero(rows.weights))
        self._sizes = np.bincount(target.codes[shuffled])
        keys = np.full(len(rows.weights), np.inf)
        if self._sequences is None:
            by_class = shuffled[np.argsort(target.codes[shuffled], kind="stable")]
            codes = target.codes[by_class]
            ranks = np.arange(len(codes)) - (self._sizes.cumsum() - self._sizes)[codes]
            keys[by_class] = (ranks + random.random(len(self._sizes))[codes]) / self._sizes[codes]
        else:
            keys = random.random(self._sequences[-1] + 1)[self._sequences]
        is_needed = self._mark_needed(shuffled)
        self.n_needed = int(is_needed.sum())
        self.order = np.argsort(keys - is_needed, kind="stable")[: np.isfinite(keys).sum()]

    def _mark_needed(self, shuffled: np.ndarray) -> np.ndarray:
        rows, is_needed = self.rows, np.zeros(len(self.rows.weights), bool)
        of_class = rows.target.members[shuffled].tocsc()
        ranks = np.arange(of_class.nnz) - of_class.indptr[:-1].repeat(np.diff(of_class.indptr))
        is_needed[shuffled[of_class.indices[ranks < FOLDS]]] = True
        if rows.times is not None:
            is_needed[shuffled[[np.nanargmin(times := rows.times[shuffled]), np.nanargmax(times)]]] = True
        return is_needed if self._sequences is None else np.isin(self._sequences, self._sequences[is_needed])

    def __len__(self) -> int:
        return len(self.order)

    @cached_property
    def _groups(self) -> np.ndarray | None:
        return group_codes(self.rows.groups, len(self.rows.weights))

    def places(self, count: int) -> np.ndarray:
        """The first `count` rows of the order, ascending, without a last sequence that they would cut."""
        places = np.sort(self.order[:count])
        if self._sequences is None or count >= len(self):
            return places
        is_whole = self._sequences[places] != self._sequences[self.order[count]]
        return places[is_whole] if is_whole.any() else places

    def factors(self, places: np.ndarray) -> np.ndarray:
        """Factors for these rows' weights. Rare classes have more than their part of the rows, which so count less."""
        if self._sequences is not None:
            return np.ones(len(places))
        counts = np.bincount(codes := self.rows.target.codes[places], minlength=len(self._sizes))
        rates = counts / self._sizes.clip(min=1)
        return np.where(counts > FOLDS, 1, (rates[self._sizes.argmax()] / rates.clip(min=1e-300)).clip(max=1))[codes]

    def take(self, count: int) -> Featurized:
        """The sample of about `count` rows, before it has features."""
        rows, places = self.rows, self.places(count)
        data, factors = take_rows(rows.data, places), self.factors(places)
        is_sampled = rows.among_given(np.bincount(places, minlength=len(rows.weights)) > 0)
        return rows._replace(
            data=data,
            matrix=data,
            target=rows.target.take(places),
            given_weights=rows.given_weights[places] * factors,
            weights=rows.weights[places] * factors,
            groups=None if self._groups is None else self._groups[places],
            times=None if rows.times is None else rows.times[places],
            is_sampled=is_sampled,
        )
