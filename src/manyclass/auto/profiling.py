"""Choosing the rows that a model keeps a profile of, for `drift`."""

import numpy as np

from manyclass.auto.job import Job
from manyclass.decision.summary import summarised_rows
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.profile import Profile, ProfiledRows
from manyclass.meta.calibrated.calibration_set import FREQUENT, CalibrationSet, Fresh
from manyclass.utils.arrays import as_copies, ratio_or_zero

_HEAVY = 0.005  # of the rows, from which it matters whether a row's copies were in a fold that was scored


def training_profile(features: TableEncoder, job: Job, held: CalibrationSet, size_budget: float) -> Profile | None:
    """The profile of the training rows; or if they have times, of the latest ones, which were held out."""
    rows, fitted = job.rows, job.halving.dataset.weights
    weights = fitted * ratio_or_zero(rows.given_weights, rows.weights)  # a job on disk scales those for its one fold
    places = summarised_rows(np.flatnonzero(weights) if rows.times is None else np.sort(held.rows))
    # A sample's weights say how many rows each stands for, not how often it counted in the features.
    copies = as_copies(fitted[places]) if rows.is_in_memory else np.ones(len(places))
    profiled = ProfiledRows(rows.data, places, weights[places], job.links.groups, copies)
    if (profile := Profile.fitted(features, profiled, size_budget)) is not None and rows.times is None:
        profile.untested = _misrepresented(job, weights, held)
    return profile


def fresh_profile(features: TableEncoder, fresh: Fresh, held: CalibrationSet, size_budget: float) -> Profile | None:
    """The profile of the rows that a model was calibrated on."""
    places = summarised_rows(held.rows)
    return Profile.fitted(features, ProfiledRows(fresh.X, places, fresh.weights[places], fresh.groups), size_budget)


def _misrepresented(job: Job, weights: np.ndarray, held: CalibrationSet) -> float:
    """The total variation between all rows and the held-out ones, over those that folds cannot spread evenly.

    These are the rows of classes that no fold can spare, and the copies of each frequent row.
    """
    _, copy_of, counts = np.unique(job.links.copies, return_inverse=True, return_counts=True)
    of_all = np.bincount(copy_of, weights / weights.sum())
    of_held = np.bincount(copy_of[held.rows], held.given_weights / held.given_weights.sum(), len(counts))
    is_uneven = (counts >= FREQUENT) & (np.maximum(of_all, of_held) > _HEAVY)
    is_uneven[copy_of[np.isin(job.halving.dataset.target.codes, job.halving.folds.confined)]] = True
    differences = (of_all - of_held)[is_uneven]
    return min(float(np.abs(differences).sum() + abs(differences.sum())) / 2, 1.0)
