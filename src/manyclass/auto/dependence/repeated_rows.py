"""Whether new rows will repeat training rows, so that their labels are worth remembering.

Nothing is remembered for duplicates that look made, as by oversampling; with groups, times or validation rows; out of
core; or if it would take over a tenth of `max_size`.
"""

from collections.abc import Callable

import numpy as np

from manyclass.auto.dependence.contrasts import LIKE_THESE
from manyclass.auto.job import Job
from manyclass.core.folds import count_copies, repeat_naturally
from manyclass.core.model import Input
from manyclass.decision.repeats import Repeats
from manyclass.utils.arrays import as_copies

_MIN_REPEATED = 0.02  # of the rows


def natural_repeats(
    job: Job, digests_of: Callable[[Input], np.ndarray], n_classes: int, size_budget: float
) -> tuple[Repeats, np.ndarray] | tuple[None, None]:
    """The rows' labels by their digests, and those digests; if rows repeat by themselves, and the folds hide that."""
    rows, members = job.rows, np.flatnonzero(job.rows.weights)
    is_plain = job.links.kind == LIKE_THESE and rows.validation is None and rows.is_in_memory and job.halving.blends
    if not (is_plain and rows.keep_copies_together) or job.halving.folds.parts_copies(job.links.keys):
        return None, None
    keys, labels, weights = job.links.keys[members], rows.target.codes[members], rows.given_weights[members]
    order = np.lexsort((labels, keys))
    starts = np.flatnonzero(np.r_[True, (np.diff(keys[order]) != 0) | (np.diff(labels[order]) != 0)])
    copies, firsts = count_copies(weights[order], starts), order[starts]
    if len(starts) > min((1 - _MIN_REPEATED) * copies.sum(), size_budget / Repeats.ROW_BYTES):
        return None, None
    if not repeat_naturally(keys[firsts], labels[firsts], copies, [len(keys) ** 2]):
        return None, None
    digests = digests_of(rows.data)
    return Repeats(digests[members], labels, as_copies(weights), n_classes), digests
