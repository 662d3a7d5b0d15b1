"""Promises in hard situations.

Each situation is drawn 600 times, from the seeds 0 to 599; `benchmarks/situations.py` has the recipes. A model is
fitted to about 1,500 rows, and decides on 4,000 new ones at the default confidence, which lets 5% of promises break.
A promise counts as broken if any row was accepted, and too few of those were right. The last column says how often
the 95% interval for such rows held their accuracy, once the new rows' own sampling error is allowed for.
"""

import warnings

import numpy as np

from benchmarks.rows import Row, bold
from benchmarks.situations import SITUATIONS

_DRAWS, _PRECISIONS, _RISK = 600, (0.9, 0.98), 0.05


def run():
    for situation in SITUATIONS:
        yield row_of(situation, _DRAWS)


def outcome(situation, seed):
    """For each precision, whether it broke and the share accepted; and whether the interval held, or None."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model, rows, place = situation(np.random.default_rng(seed))
        decided = [model.decide(rows.drop(columns="label"), min_precision=own) for own in _PRECISIONS]
    is_right, results = decided[0].prediction == rows.label.to_numpy(), []
    for precision, decisions in zip(_PRECISIONS, decided, strict=True):
        is_accepted = decisions.decision == "accept"
        results.append((is_right[is_accepted].sum() < precision * is_accepted.sum(), is_accepted.mean()))
    if place is None:
        return results, None
    estimate, accuracy = model.estimates_[place], is_right.mean()
    reach = estimate.high - estimate.value if accuracy > estimate.value else estimate.value - estimate.low
    return results, abs(accuracy - estimate.value) <= np.hypot(reach, 1.96 * is_right.std() / len(is_right) ** 0.5)


def row_of(situation, n_draws):
    results, held = zip(*(outcome(situation, seed) for seed in range(n_draws)), strict=True)
    broken, accepted = np.mean(results, axis=0).T
    figures = {}
    for precision, share, taken in zip(_PRECISIONS, broken, accepted, strict=True):
        figures[f"{precision:.0%}: broken"] = bold(f"{share:.1%}", share > _RISK)
        figures[f"{precision:.0%}: accepted"] = f"{taken:.0%}"
    figures["interval held"] = "" if held[0] is None else f"{np.mean(held):.0%}"
    name = situation.__name__.replace("_", " ")
    return Row(name, figures=figures, targets={"5% at most": broken.max() <= _RISK})
