"""The rows that boosting holds out to stop early on."""

import numpy as np

MAX_HELD_OUT, MIN_HELD_OUT = 20_000, 10


def repeat_naturally(keys: np.ndarray, labels: np.ndarray, copies: np.ndarray) -> bool:
    """Whether copies arose as the rows were collected, and not by oversampling or weighting them afterwards.

    The arguments describe the distinct rows, in the order of their `keys`. Natural copies occur in the largest class
    too, and leave many rows single. They also grow rarer with their number, or equal rows have different labels.
    """
    _, once, twice, thrice, _ = np.bincount(np.minimum(copies, 4), minlength=5)
    in_largest = np.mean(copies[labels == np.bincount(labels).argmax()] > 1)
    has_conflicts = np.count_nonzero(keys[1:] == keys[:-1]) > 0.03 * len(keys)
    is_spread = in_largest > np.mean(copies > 1) / 2 and once > len(copies) / 4
    return bool(is_spread and (has_conflicts or once > 1.5 * twice > 2.25 * thrice))


def held_fractions(
    labels: np.ndarray, copies: np.ndarray, groups: np.ndarray | None, fraction: float, will_repeat: bool, seed: int
) -> np.ndarray:
    """For each distinct row, the fraction of its `copies` to hold out. The rows are in random order.

    Copies are held out together, or they would reward memorising; but one by one if new rows `will_repeat` too.
    """
    fraction, random = min(fraction, MAX_HELD_OUT / len(labels)), np.random.default_rng(seed)
    if groups is not None:
        held = (random.random(groups.max() + 1)[groups] < fraction).astype(np.float64)
    else:
        is_parted = (copies > 1) & will_repeat
        held = np.zeros(len(labels))
        held[is_parted] = random.binomial(copies[is_parted], fraction) / copies[is_parted]
        held[~is_parted] = _stratified(labels[~is_parted], fraction)
    held *= (np.bincount(labels, 1 - held) > 0)[labels]  # every class keeps a row to learn from
    return held * (np.count_nonzero(held) >= MIN_HELD_OUT)


def _stratified(labels: np.ndarray, fraction: float) -> np.ndarray:
    """Marks that fraction of each class, at even steps."""
    order, sizes = (
        np.argsort(labels.astype(np.min_scalar_type(labels.max(initial=0))), kind="stable"),
        np.bincount(labels),
    )
    ranks = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    is_marked = np.empty(len(labels), bool)
    is_marked[order] = np.floor((ranks + 1) * fraction + 0.5) > np.floor(ranks * fraction + 0.5)
    return is_marked
