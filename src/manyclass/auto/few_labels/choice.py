"""After the search, where labels are few: try the classes' names, then the unlabelled rows, and keep what helps.

The sample has ten unlabelled rows for each labelled one, from 2,000 to 10,000, and fewer with hundreds of classes.
Under a budget it has as many as can be encoded in half of the time left. Nothing is tried with under ten held-out rows,
or without a linear model near the best.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from manyclass.auto.featurized import UnlabelledRows
from manyclass.auto.few_labels.class_names import names_as_texts
from manyclass.auto.few_labels.extra_rows import content_columns, name_features, reads_content, unlabelled_features
from manyclass.auto.few_labels.propagation import neighbour_graph
from manyclass.auto.few_labels.space import AugmentedSpace, Names, Unlabelled
from manyclass.auto.job import Job
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.auto.selection.result import CandidateResult, Selection
from manyclass.calibration.temperature import fit_temperature
from manyclass.data.table import Column
from manyclass.features.tabular.encoders import Text
from manyclass.features.tabular.model import TableEncoder
from manyclass.model_selection.search import Trial
from manyclass.models.family import Size
from manyclass.utils.errors import InputError, counted
from manyclass.utils.threads import OutOfTime, checkpoint, partway, until

_FEW_FOR_NAMES, _FEW_FOR_UNLABELLED = 20, 50  # mean distinct rows a class, past which the gain is slight
_MAX_UNLABELLED = 10_000
_MIN_HELD_OUT_ROWS = 10
_UNLABELLED_A_LABELLED, _USUAL_UNLABELLED = 10, 2000  # the sample has the larger of these, so its cost is in proportion
MIN_UNLABELLED = 20
_NO_GAIN, _NO_TIME = "the held-out rows fared no better with them", "the budget left no time"
_MAX_WORK = 1e9  # the unlabelled rows' entries times the classes


@dataclass
class Augmentation:
    """What was `used` beside the labelled rows, what that gained, and why any unlabelled rows were left out."""

    used: list[str] = field(default_factory=list)
    gain: str = ""
    fault: str = ""
    trials: list[str] = field(default_factory=list)

    def summary(self, unlabelled: UnlabelledRows | None) -> list[str]:
        """One line, or none if there is nothing to tell."""
        sentences = [f"Also learnt from {' and '.join(self.used)}: {self.gain}."] * bool(self.used)
        if unlabelled is not None and self.fault:
            sentences.append(f"Skipped {counted(unlabelled.total, 'row')} without a label: {self.fault}.")
        return [" ".join(sentences)] * bool(sentences)


def augment(job: Job, features: TableEncoder | None, obstacle: str = "") -> Augmentation:
    """Make a linear model with extra rows the winner of the job's selection, if the held-out rows prefer it.

    An `obstacle` is the caller's reason not to try.
    """
    if features is None or not any(map(reads_content, features.encoders_)):
        return Augmentation(fault="they help only with texts, or with images and an encoder")
    unlabelled = job.rows.unlabelled
    columns = [] if unlabelled is None else content_columns(features, unlabelled.sample)
    if obstacle:
        return Augmentation(fault=obstacle)
    if job.selection is None or job.selection.search.n_rows < _MIN_HELD_OUT_ROWS:
        return Augmentation(fault="too few labelled rows can be held out to judge them")
    halving, selection, n_classes = job.halving, job.selection, job.halving.dataset.target.n_classes
    if (n_labelled := _count_labelled(halving)) > _FEW_FOR_UNLABELLED * n_classes:
        return Augmentation(fault=f"they add little to more than {_FEW_FOR_UNLABELLED} labelled rows a class")
    if selection.ran_out or selection.fraction < 1:
        return Augmentation(fault=_NO_TIME)
    if (plain := _best_linear(halving, selection)) is None:
        return Augmentation(fault="they serve only a linear model")
    trials = _Trials(halving, selection, features, plain)
    try:
        with until(halving.stop):
            if n_labelled <= _FEW_FOR_NAMES * n_classes:
                trials.try_names()
            if job.rows.groups is not None or job.rows.times is not None:
                trials.outcome.fault = "they may share the groups or the times of the held-out rows"
            elif unlabelled is not None:
                trials.try_unlabelled(columns, unlabelled.total, n_labelled)
    except OutOfTime:
        trials.outcome.fault = _NO_TIME
    return trials.conclude()


def _count_labelled(halving: SuccessiveHalving) -> int:
    """The number of distinct labelled rows in the final fit."""
    if not halving.has_validation:
        return halving.dataset.n_distinct
    return replace(halving.dataset, weights=halving.weights).n_distinct


def _best_linear(halving: SuccessiveHalving, selection: Selection) -> Trial | None:
    """The winner if it is linear in the features as they are, or else such a model that is not far behind."""
    search, winner = selection.search, selection.winner
    linear = [own for own, model in halving.models.items() if model.family.is_linear and model.linear_degree == 1]
    if winner.space in linear:
        return winner
    near = [trial for own in linear for trial in search.trials_of(own) if not search.leads(winner, trial, errors=2)]
    return search.best(near) if near else None


class _Trials:
    """Adds one kind of extra rows after another to the model of the `plain` trial, each if the held-out rows agree."""

    def __init__(self, halving: SuccessiveHalving, selection: Selection, features: TableEncoder, plain: Trial) -> None:
        self.halving, self.selection, self.features, self.best = halving, selection, features, plain
        self.outcome, own = Augmentation(), plain.space
        self.space = AugmentedSpace(own.name, own.dataset, own.scorer, plain.params, halving.models[own])

    def try_names(self) -> None:
        texts = names_as_texts(self.space.dataset.target.classes)
        if not (any(texts) and self.features.has_encoder(Text)):
            return
        rows = name_features(self.features, texts)
        if len(codes := np.flatnonzero(np.diff(rows.indptr))):
            self._try(replace(self.space, names=Names(rows[codes], codes)), "the classes' names")

    def try_unlabelled(self, columns: list[Column | None], total: int, n_labelled: int) -> None:
        dataset, held = self.space.dataset, self.best.held_out
        affordable = _MAX_WORK / Size.of(dataset).entries / dataset.target.n_classes
        count = int(min(max(_UNLABELLED_A_LABELLED * n_labelled, _USUAL_UNLABELLED), _MAX_UNLABELLED, affordable))
        labelled = sp.csr_array(dataset.design.matrix)
        try:
            with until(partway(self.halving.stop, 0.5)):
                rows = unlabelled_features(self.features, columns, labelled, count, dataset.seed)
        except InputError as error:
            self.outcome.fault = str(error).rstrip(".")
            return
        checkpoint()
        if rows.shape[0] < MIN_UNLABELLED:
            self.outcome.fault = f"fewer than {MIN_UNLABELLED} of them are new"
            return
        temperature = fit_temperature(held.scores, dataset.target.codes[held.rows], dataset.weights[held.rows])
        space = replace(self.space, unlabelled=Unlabelled(rows, neighbour_graph(rows), temperature))
        of_all = f" of the {total:,}" * (rows.shape[0] < total)
        is_kept = self._try(space, f"{rows.shape[0]:,}{of_all} rows without a label")
        self.outcome.fault = "" if is_kept else _NO_GAIN

    def _try(self, space: AugmentedSpace, what: str) -> bool:
        """Score the space, and go on from it if it does better."""
        (trial,), _ = self.selection.search.attempt(space, [space.default_params])
        self.outcome.trials.append(f"Tried {what}: {self._change(self.best, trial)}.")
        if is_better := self._beats(trial, self.best):
            self.space, self.best = space, trial
            self.outcome.used.append(what)
        return is_better

    def conclude(self) -> Augmentation:
        """Make the best trial the winner, unless it has no extra rows or a non-linear model is still ahead."""
        selection, best, outcome = self.selection, self.best, self.outcome
        if outcome.used and self._beats(best, selection.winner):
            outcome.gain = self._change(selection.winner, best)
            self.halving.models[best.space] = self.space.model
            selection.winner, selection.results[best.space] = best, CandidateResult(best, 1.0, [best])
        else:
            outcome.used, outcome.fault = [], outcome.fault or _NO_GAIN
        return outcome

    def _beats(self, trial: Trial, other: Trial) -> bool:
        """Whether it is clearly ahead on the metric, or level there and materially better in log-loss."""
        search = self.selection.search
        return search.gains_on(trial, [other]) and not search.clearly_beats(other, trial)

    def _change(self, before: Trial, after: Trial) -> str:
        accuracies = f"from {before.score('accuracy'):.1%} to {after.score('accuracy'):.1%}"
        return f"held-out accuracy went {accuracies}, and log-loss from {before.loss:.3f} to {after.loss:.3f}"
