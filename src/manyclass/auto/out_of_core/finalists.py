"""After selection on a sample: the finalists are fitted to all rows but some held-out ones, and judged on those."""

import time
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from manyclass.auto.base import SelectingEstimator
from manyclass.auto.featurized import Featurized
from manyclass.auto.job import Job
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.auto.selection.result import Selection
from manyclass.compute.sparse import Matrix
from manyclass.core.folds import FOLDS, row_keys
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.validation import as_scipy
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import raw_matrix
from manyclass.features.tabular.times import times_in
from manyclass.model_selection.c_path import on_grid
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import MAX_SCORES, Params, SearchSpace, Trial
from manyclass.model_selection.stages import StagedSpace
from manyclass.models.base import Classifier
from manyclass.models.out_of_core.class_counts import ClassCounts, ClassSample, LabelledRows
from manyclass.models.out_of_core.dealing import shuffled
from manyclass.models.out_of_core.in_blocks import PartsFit, RawParts, RawRows
from manyclass.solvers.linear.blocks.storage import Block, Blocks
from manyclass.solvers.linear.problem import Design
from manyclass.utils import progress
from manyclass.utils.parts import DiskParts, Parts, Result

_SPARED_FRACTION = 0.1
_REACHES = 2  # how far a finalist may be behind on the sample
_OWNER = "AutoClassifier"


class LeftOut(NamedTuple):
    """The rows that calibrate, and all that would give them away: their copies, their groups, and later rows."""

    sample_keys: np.ndarray
    keys: np.ndarray
    groups: np.ndarray
    earliest: float
    times_type: str | None

    @classmethod
    def of(cls, rows: Featurized, sample: ClassSample, held: np.ndarray, times_type: str | None) -> "LeftOut":
        keys = row_keys(rows.matrix[held]) if rows.keep_copies_together and rows.times is None else np.zeros(0)
        groups = np.zeros(0, np.uint64) if sample.rows.groups is None else sample.rows.groups[held]
        earliest = np.inf if rows.times is None else rows.times[held].min(initial=np.inf)
        return cls(sample.rows.sample_keys[held], keys, groups, earliest, times_type)

    def among(self, rows: LabelledRows, matrix: Matrix) -> np.ndarray:
        """Marks those of a part's rows that are left out."""
        is_out = np.isin(rows.sample_keys, self.sample_keys)
        if len(self.keys):
            is_out |= np.isin(row_keys(matrix), self.keys)
        if rows.groups is not None:
            is_out |= np.isin(rows.groups, self.groups) & (rows.groups != 0)
        if rows.times is not None:
            is_out |= times_in(rows.times, self.times_type) >= self.earliest
        return is_out


class Encoding(NamedTuple):
    """Turns a part of labelled rows into a block of features, or into raw ones."""

    features: TableFeatures
    class_counts: ClassCounts
    left_out: LeftOut

    def block(self, centre: np.ndarray | None, rows: LabelledRows) -> Block:
        matrix = as_scipy(self.features.encode(rows.features, _OWNER))
        codes = self.class_counts.codes(rows.labels)
        return Block.of(matrix, centre, codes, rows.weights, self.left_out.among(rows, matrix))

    def raw(self, codes: np.ndarray, factors: np.ndarray, rows: LabelledRows) -> RawRows:
        """The raw features. Label i is trained class `codes[i]`, and its weights are multiplied by `factors[i]`."""
        labels, matrix = (
            self.class_counts.codes(rows.labels),
            as_scipy(raw_matrix(self.features, rows.features, _OWNER)),
        )
        encoded = as_scipy(self.features.encode(rows.features, _OWNER)) if len(self.left_out.keys) else matrix
        is_held = self.left_out.among(rows, encoded)
        return RawRows(matrix, codes[labels], rows.weights * factors[labels], rows.sample_keys, is_held.astype(float))


class EncodedParts:
    """Provides `PartsSource`. The raw parts are let go once they are encoded, unless they are `still_needed`."""

    still_needed = True

    def __init__(self, classes: Dataset, parts: Parts, encoding: Encoding, deadline: float) -> None:
        self._parts, self.encoding = parts, encoding
        self.classes, self.given_weights = classes, encoding.class_counts.weights
        self.codes, self.factors = classes.present[classes.target.codes], encoding.class_counts.factors(classes.weights)
        raw = partial(encoding.raw, classes.target.codes.astype(np.int32), self.factors)
        self.raw_parts = RawParts(parts, raw, classes, encoding.class_counts.n_rows, deadline)
        self._blocks: Blocks | None = None

    def blocks(self, like: Design) -> Blocks:
        """The parts as blocks in the form of `like`. They are encoded once, for all finalists."""
        if self._blocks is None:
            progress.report("Building features")
            centre = None if like.is_sparse else like.centre.astype(np.float32)
            parts = shuffled(self._parts, self.encoding.class_counts.n_rows) if like.is_sparse else self._parts
            parts = parts.mapped(partial(self.encoding.block, centre))
            if isinstance(self._parts, DiskParts) and not self.still_needed:
                self._parts.release()
            centre = None if centre is None else centre.astype(np.float64)
            self._blocks = Blocks(parts, self.encoding.class_counts.n_rows, like.n_features, centre)
        return self._blocks

    def reduce_raw(self, count: Callable[..., Result], join: Callable[..., Result], without_held: bool) -> Result:
        of_parts = partial(_counted, self.raw_parts.raw, self.classes.present, count, join, without_held)
        return self._parts.reduced(of_parts, join, is_large=True)


def _counted(
    raw: Callable[[LabelledRows], RawRows],
    present: np.ndarray,
    count: Callable[..., Result],
    join: Callable[..., Result],
    without_held: bool,
    parts: Iterable[LabelledRows],
) -> Result:
    """`count` of each part's raw features, joined. `present` has the trained classes' places among all."""

    def of_part(rows: RawRows) -> Result:
        weights = rows.weights * (1 - rows.hold_chances * without_held)
        return count(matrix=rows.matrix, codes=present[rows.codes], weights=weights)

    return reduce(join, map(of_part, map(raw, parts)))


def choose_held_rows(job: Job, sample: ClassSample) -> np.ndarray:
    """Return the rows to calibrate on, and weigh each of the job's rows by how many of the sample's it stands for.

    That is one fold; or, of classes that can spare their whole sample, all folds. Copies and groups are left out with
    their rows, so with many of those nothing can be spared.
    """
    halving, rows, keys = job.halving, job.rows, job.links.copies
    if not halving.folds.numbers:
        return np.zeros(0, np.intp)
    fold_of, chances = halving.folds.of_row, sample.chances[sample.counts.codes(sample.rows.labels)]
    is_alone = sample.rows.groups is None and sample.rows.times is None and len(np.unique(keys)) > 0.95 * len(keys)
    is_spared = (chances <= _SPARED_FRACTION) & is_alone
    held = np.flatnonzero(np.where(is_spared, fold_of >= 0, fold_of == halving.folds.numbers[0]))
    stands_for = np.where(is_spared | ~is_spared.any(), 1, FOLDS)
    job.rows = rows._replace(given_weights=rows.given_weights * stands_for, weights=rows.weights * stands_for)
    return held[:: 1 + len(held) * len(sample.chances) // MAX_SCORES]


def calibrated_winner(
    model: SelectingEstimator, job: Job, held: np.ndarray, source: EncodedParts
) -> tuple[str, Classifier, PartsFit] | None:
    """Judge the finalists on the `held` rows, and calibrate the best. Returns its description, it, and its fit.

    There is none if the deadline left too little time to do better than on the sample.
    """
    halving, selection, rows, encoding = job.halving, job.selection, job.rows, source.encoding
    if selection is None or not len(held):
        finalists = dict([model.untuned(halving)])
    else:
        finalists = _finalists(halving, selection, len(job.links.keys) / encoding.class_counts.n_rows)
    estimators = {space: clone(halving.models[space]).set_params(**params) for space, params in finalists.items()}
    source.still_needed, deadline = any(own.takes_raw for own in estimators.values()), source.raw_parts.deadline
    fits, trials = dict[SearchSpace, PartsFit](), list[Trial]()
    for space, estimator in estimators.items():
        if len(held) and time.monotonic() > deadline:
            break
        fits[space] = estimator.fit_parts(source, space.dataset)
        if len(held):
            fits[space](without_held=True)
            table = rows.data.take(held) if estimator.takes_raw else None
            matrix = rows.matrix[held] if table is None else raw_matrix(encoding.features, table, _OWNER)
            scores = estimator.class_scores(matrix)[:, halving.dataset.present].astype(np.float32)
            held_out = OutOfFoldScores(held, halving.folds.of_row[held], scores)
            trials.append(Trial(space, finalists[space], held_out, space.scorer(held_out), 0))
    space = next(iter(finalists))
    if len(held) and selection is not None:
        if np.isfinite(deadline) and all(_is_behind(selection, own) for own in trials):
            return None
        space, held_out = (best := selection.search.best(trials)).space, best.held_out
        model.calibrate_winner(job, trial := selection.results[space].trial, held_out, trial.held_out)
        if len(trials) > 1:
            verdict = " and ".join(f"{abs(own.score(halving.metric)):.3f} for {own.space.name}" for own in trials)
            line = f"Fitted to all other rows, the held-out {halving.metric} was {verdict}."
            model.notes_.insert(-len(model.calibration_notes_), line)
    return space.described(finalists[space]), estimators[space], fits[space]


def _is_behind(selection: Selection, trial: Trial) -> bool:
    """Whether a fit to all rows is clearly worse than the sample's winner, as one that was cut short may be."""
    return trial.loss > selection.winner.loss + 2 * selection.winner.standard_error


def _finalists(halving: SuccessiveHalving, selection: Selection, fraction: float) -> dict[SearchSpace, Params]:
    """The winner on a `fraction` of the rows, and the families that gain the most from more, if they are within reach:
    softmax on dense rows, and on a table the strong ones. Those come last, since they can use any time that is left."""
    winner, families = selection.winner, {space: halving.models[space].family for space in selection.results}
    bar = winner.loss + _REACHES * selection.search.reach(winner)

    def may_overtake(trial: Trial) -> bool:
        if families[trial.space].is_softmax and not trial.space.dataset.design.is_sparse:
            is_finalist = selection.results[trial.space].fraction == selection.fraction  # so judged on the same rows
            return not families[winner.space].is_strong or (
                is_finalist and not selection.search.leads(winner, trial, 2)
            )
        return families[trial.space].is_strong and not halving.has_text and trial.loss <= bar

    trials = [own.trial for own in selection.results.values() if own.trial.space is not winner.space]
    trials = sorted([winner, *filter(may_overtake, trials)], key=lambda trial: families[trial.space].is_strong)
    return {trial.space: _for_all_rows(trial.params, trial.space, fraction) for trial in trials}


def _for_all_rows(params: Params, space: SearchSpace, fraction: float) -> Params:
    """The parameters for all rows, given those chosen on a `fraction` of them.

    A sample of wide rows is separable, so it asks for ever more C. On public text sets the best C falls about as the
    square root of the rows, down to the usual value. A model that stops early finds its number of steps again.
    """
    if isinstance(space, StagedSpace):
        return {}
    if "C" not in params or not space.dataset.design.is_sparse or params["C"] <= space.default_params["C"]:
        return params
    return {"C": max(on_grid(params["C"] * fraction**0.5), space.default_params["C"])}
