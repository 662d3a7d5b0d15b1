"""Each class's top features: the words and values that speak most for it, against the other classes.

The model scores probes, each an average row with one word, category or number changed. A non-linear model scores such
rows unreliably, so on a dense table the class centroids are used instead. For a blend, one member is used: a linear
one, or else the heaviest.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp

from manyclass.decision.novelty import ClassCentres
from manyclass.explanations.model_view import ModelView
from manyclass.explanations.probes import probes_of
from manyclass.features.tabular.raw import importances_by_input
from manyclass.utils.threads import pieces

_BLOCK_CELLS = 2**21
_MIN_WORDS, _WORDS_A_CLASS = 5000, 20
_FAINT = 0.2  # of a class's strongest feature


def top_features(
    views: list[ModelView], centres: ClassCentres | None, most: int, may_quote: bool = True
) -> list[list[str]]:
    """Up to `most` features for each class. Unless they `may_quote` the data, words and categories are left out."""
    view = next((own for own in views if own.weights is not None and centres is None), views[0])
    found, trained = [list[str]() for _ in view.model.classes_], view.model.present_
    if view.features is None and view.weights is None:
        return found
    centres = centres if view.weights is None else None
    n_words = max(_MIN_WORDS, _WORDS_A_CLASS * len(trained))
    probes, usual = probes_of(view, view.is_raw and centres is None, n_words, may_quote)
    effects_of = (
        partial(_probe_effects, view, usual) if centres is None else lambda changes: changes @ centres.centres.T
    )
    strengths, owners = np.zeros((0, len(trained))), np.zeros((0, len(trained)), np.intp)
    step = max(4 * most, _BLOCK_CELLS // len(trained))
    for start in pieces(len(probes.names), step):
        block = slice(start, start + step)
        effects = effects_of(probes.changes[block])
        effects = (effects - effects.mean(axis=1, keepdims=True)) * probes.reach[block, None]
        top = np.argpartition(-effects, min(most, len(effects)) - 1, axis=0)[:most]
        strengths = np.vstack([strengths, np.take_along_axis(effects, top, 0)])
        owners = np.vstack([owners, start + top])
    order = np.lexsort((owners, -strengths), axis=0)[:most]
    strengths, owners = np.take_along_axis(strengths, order, 0), np.take_along_axis(owners, order, 0)
    for code, own, named in zip(trained, strengths.T, owners.T, strict=True):
        found[code] = [probes.names[probe] for probe in named[own > max(_FAINT * own.max(initial=0), 1e-9)]]
    return found


def _probe_effects(view: ModelView, usual: sp.csr_array, changes: sp.csr_array) -> np.ndarray:
    rows = usual[np.zeros(changes.shape[0], np.intp)] + changes
    return (view.scores(rows) - view.scores(usual))[:, view.model.present_]


def important_columns(views: list[ModelView], max_columns: int) -> list[tuple[str, float]]:
    """The columns whose splits gained most in training, each with its fraction of the gain. Other models have none."""
    for view in views:
        if (gains := view.model.column_gains()) is not None:
            break
    else:
        return []
    fractions = importances_by_input(gains, view.features)
    name_of = view.features.input_names_.__getitem__ if view.features else view.feature_name
    ranked = np.argsort(-fractions, kind="stable")[:max_columns].tolist()
    return [(name_of(column), float(fractions[column])) for column in ranked if fractions[column] > 0]
