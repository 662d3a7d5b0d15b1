"""How much a row's label would tell a model, and a bounded sample of a stream that favours the rows that tell most.

The sample is weighted and without replacement (Efraimidis and Spirakis 2006): each row draws a key, and the least keys
stay. Simply keeping the most doubtful rows of a large pool would keep only its oddities.
"""

import numpy as np

from manyclass.decision.trained_rows import copy_numbers

UNFAMILIAR = 0.05  # the fraction of held-out rows that look as strange as a row that is called so

_POWER = 4  # of a row's doubt, as its weight in the sample
_MIN_DOUBT = 1e-9
_MAX_COPIES = 8


def class_doubt(top_probabilities: np.ndarray, familiarity: np.ndarray) -> np.ndarray:
    """One less the margin between the two likeliest classes, or more for a row that is unlike any class.

    `top_probabilities` is (n_samples, n_top), largest first. A model may be sure of a row far from all that it knows.
    """
    margin = top_probabilities[:, 0] - top_probabilities[:, 1:2].sum(axis=1)
    return (1 - np.minimum(margin, familiarity / (2 * UNFAMILIAR))).clip(_MIN_DOUBT)


def label_set_doubt(probabilities: np.ndarray) -> np.ndarray:
    """One less the margin between yes and no, for each row's most doubtful label."""
    return (1 - np.abs(2 * probabilities - 1).min(axis=1)).clip(_MIN_DOUBT)


def sampling_keys(doubt: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A key for each row. It takes one draw a row, so the keys do not depend on how a stream is cut into batches."""
    return -np.log1p(-random.random(len(doubt))) / doubt.astype(np.float64) ** _POWER


def shortlisted(keys: np.ndarray, digests: np.ndarray, size: int) -> tuple[np.ndarray, float]:
    """Mark the sample of `size` different rows. Also return the key that a later row must be under to enter it.

    A few copies of a row may stay, so that a frequent row counts for more but cannot fill the sample.
    """
    order = np.argsort(keys, kind="stable")
    numbers = copy_numbers(digests[order])
    firsts = order[numbers == 0]
    bar = float(keys[firsts[size]]) if len(firsts) > size else np.inf
    is_kept = np.zeros(len(keys), bool)
    is_kept[order[numbers < _MAX_COPIES]] = True
    return is_kept & (keys < bar), bar
