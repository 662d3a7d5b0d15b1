"""Choosing a text column's n-grams, where more than one set is plausible. A linear model tries each on a sample."""

import numpy as np

from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import as_scipy
from manyclass.data.table import Column
from manyclass.features.tabular.cell_values import string_digests
from manyclass.features.text.model import LONG_TEXT, TextVectorizer
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, Search
from manyclass.models.linear.svm import LinearSVM
from manyclass.utils import progress
from manyclass.utils.errors import InputError, quoted

_MIN_ROWS, _MAX_ROWS, _MAX_CHARACTERS, _MIN_A_CLASS = 200, 2500, 600_000, 4


def _alternative(texts: list[str]) -> tuple[str, Params] | None:
    """The other set that is worth trying, and its description. On short texts in ASCII, none has been seen to win."""
    if sum(map(len, texts)) > LONG_TEXT * len(texts):
        return "with its punctuation", {"punctuation": True}
    is_ascii = len(joined := "".join(texts)) > 0.6 * len(joined.encode(errors="replace"))
    return None if is_ascii else ("without runs of characters", {"char_ngrams": None})


def best_text_settings(column: Column, target: Target, weights: np.ndarray, seed: int, notes: list[str]) -> Params:
    """The arguments of `TextVectorizer` that beat its defaults beyond noise, if any do; then with a line in `notes`."""
    texts = column.strings()
    members = np.flatnonzero(weights)
    if len(members) < _MIN_ROWS or not (found := _alternative([texts[row] for row in members.tolist()])):
        return {}
    name, settings = found
    digests = string_digests(texts[row] for row in members.tolist())  # so that the rows' order has no say
    distinct, firsts = np.unique(digests, return_index=True)
    n_fitting = np.searchsorted(np.cumsum([len(texts[row]) for row in members[firsts[:_MAX_ROWS]]]), _MAX_CHARACTERS)
    if n_fitting < max(_MIN_ROWS, _MIN_A_CLASS * target.n_classes):
        return {}
    rows = members[digests <= distinct[n_fitting - 1]]
    progress.report(f"Choosing the features of {quoted(column.name)}")
    sample, labels, weights = (
        [texts[row] for row in rows.tolist()],
        Target(target.classes, target.codes[rows]),
        weights[rows],
    )
    try:
        search = _compared([{}, settings], sample, labels, weights, seed)
    except InputError:  # the sample has no words, or too few rows of its classes
        return {}
    usual, other = search.trials
    if not search.leads(other, usual, errors=1):
        return {}
    losses = f"from {usual.loss:.3f} to {other.loss:.3f}"
    notes.append(f"Read {quoted(column.name)} {name}: on a sample, the held-out log-loss fell {losses}.")
    return settings


def _compared(choices: list[Params], texts: list[str], target: Target, weights: np.ndarray, seed: int) -> Search:
    """A search with a trial for each choice."""
    matrices = (as_scipy(TextVectorizer(**own).fit_vectorize(texts, weights)) for own in choices)
    datasets = [Dataset.of(matrix, target, weights, seed, 1, as_stored=True) for matrix in matrices]
    if not (folds := datasets[0].target.folds(weights, datasets[0].design.keys(), None, seed)).numbers:
        raise InputError("No row can be held out.")
    search = Search(folds, weights, "log_loss")
    for space in (LinearSVM(C="cv", tol=0.01).search_space(own, calibrated=True) for own in datasets):
        search.attempt(space, [space.default_params])
    return search
