"""Fitting the winner of a race to rows that come in parts: first without those that calibrate it, and then to all."""

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from manyclass.core.folds import row_keys
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import raw_matrix
from manyclass.features.tabular.times import times_in
from manyclass.model_selection.dataset import Dataset
from manyclass.models.generative.bayes_counts import BayesCounts
from manyclass.models.generative.naive_bayes import NaiveBayes
from manyclass.models.linear.base import FOLD_SLACK
from manyclass.models.linear.perceptron import Perceptron
from manyclass.models.out_of_core.class_counts import ClassCounts, LabelledRows
from manyclass.models.out_of_core.in_blocks import LinearFits
from manyclass.solvers.linear.blocks.storage import Block, Blocks
from manyclass.solvers.linear.problem import Design
from manyclass.utils import progress
from manyclass.utils.parts import DiskParts, Parts

_OWNER = "AutoClassifier"


class Fit(Protocol):
    def __call__(self, without_held: bool) -> None: ...


class LeftOut(NamedTuple):
    """The rows that calibrate, and all that would give them away: their copies, their groups, and later rows."""

    sample_keys: np.ndarray
    keys: np.ndarray
    groups: np.ndarray
    earliest: float
    times_type: str | None

    def among(self, rows: LabelledRows, matrix: Any) -> np.ndarray:
        is_out = np.isin(rows.sample_keys, self.sample_keys)
        if len(self.keys):
            is_out |= np.isin(row_keys(matrix), self.keys)
        if rows.groups is not None:
            is_out |= np.isin(rows.groups, self.groups) & (rows.groups != 0)
        if rows.times is not None:
            is_out |= times_in(rows.times, self.times_type) >= self.earliest
        return is_out


class Encoding(NamedTuple):
    features: TableFeatures
    census: ClassCounts
    left_out: LeftOut

    def block(self, centre: np.ndarray | None, rows: LabelledRows) -> Block:
        matrix = self.features._transform(rows.features, _OWNER)
        return Block.of(matrix, centre, self.census.codes(rows.labels), rows.weights, self.left_out.among(rows, matrix))


class LastFits:
    """`classes` has a row for each label of the census. The raw parts are let go unless they are `still_needed`."""

    def __init__(self, classes: Dataset, parts: Parts, encoding: Encoding, still_needed: bool) -> None:
        self._classes, self._parts, self._encoding, self._still_needed = classes, parts, encoding, still_needed
        self._codes, self._factors = classes.present[classes.target.codes], encoding.census.factors(classes.weights)
        self._blocks: Blocks | None = None

    def of(self, model: Any, sample: Dataset) -> Fit:
        """`model` has its setting, which was found on `sample`."""
        classes, labels = self._classes, (self._codes, self._factors)
        if isinstance(model, NaiveBayes):
            model.fit_dataset({}, sample)
            tallies_of = partial(_bayes_tallies, self._encoding, model._tallies.kinds, *labels, len(classes.classes))
            return partial(_fit_bayes, model, self._parts, tallies_of)
        blocks = self._blocks = self._blocks or self._encoded(sample.design)
        if isinstance(model, Perceptron):
            model._start(sample.design.matrix, sample.weights, classes.classes)
            return partial(_fit_perceptron, model, blocks.parts, *labels, sample.seed)
        fits = LinearFits(model, float(model.C), classes, self._encoding.census.weights, blocks)
        return lambda without_held: fits.fit(without_held, FOLD_SLACK if without_held else 1)

    def _encoded(self, like: Design) -> Blocks:
        progress.report("Building features")
        centre = None if like.is_sparse else like.centre.astype(np.float32)
        parts = self._parts.mapped(partial(self._encoding.block, centre))
        if isinstance(self._parts, DiskParts) and not self._still_needed:
            self._parts.release()
        return Blocks(
            parts,
            self._encoding.census.n_rows,
            like.n_features,
            centre if centre is None else centre.astype(np.float64),
        )


def _fit_bayes(model: NaiveBayes, parts: Parts, tallies_of: Any, without_held: bool) -> None:
    progress.report("Counting in all rows")
    tallies = parts.reduced(partial(tallies_of, without_held), BayesCounts.joined, is_large=True)
    model._adopt(tallies.smoothed(model.alpha_, model.var_smoothing_), model.classes_)


def _bayes_tallies(
    encoding: Encoding,
    kinds: np.ndarray,
    codes: np.ndarray,
    factors: np.ndarray,
    n_classes: int,
    without_held: bool,
    parts: Iterable[LabelledRows],
) -> BayesCounts:
    def tallied(rows: LabelledRows) -> BayesCounts:
        labels = encoding.census.codes(rows.labels)
        weights = rows.weights * factors[labels]
        if without_held:
            weights *= ~encoding.left_out.among(rows, encoding.features._transform(rows.features, _OWNER))
        return BayesCounts(
            raw_matrix(encoding.features, rows.features, _OWNER), kinds, codes[labels], weights, n_classes
        )

    return reduce(BayesCounts.joined, map(tallied, parts))


def _fit_perceptron(
    model: Perceptron, blocks: Any, codes: np.ndarray, factors: np.ndarray, seed: int, without_held: bool
) -> None:
    random = np.random.default_rng(seed)

    def shuffled(number: int) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        progress.report(f"Fitting on all rows, pass {number}")
        for block in blocks.at(random.permutation(len(blocks))):
            yield block.matrix, codes[block.codes], block.weights * factors[block.codes] * ~(block.held & without_held)

    model._learn_afresh(shuffled, random)
