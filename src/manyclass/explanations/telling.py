"""Each class's most telling features: the words and values that speak most for it, against the other classes.

The model scores probes, each an average row with one word, category or number changed. A curved boundary answers such
rows poorly, so for those models on a dense table the classes' mean rows are read instead.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp

from manyclass.compute.threads import pieces
from manyclass.explanations.probes import probes_of
from manyclass.explanations.subject import Subject
from manyclass.probability.scope import ClassCentres

_BLOCK_CELLS = 2**21
_LEAST_WORDS, _WORDS_A_CLASS = 5000, 20
_FAINT = 0.2  # of a class's strongest feature


def telling_features(
    subject: Subject, centres: ClassCentres | None, most: int, may_quote: bool = True
) -> list[list[str]]:
    """For each of the model's classes. Unless they `may_quote` the data, words and categories are left out."""
    found, trained = [list[str]() for _ in subject.model.classes_], subject.trained
    if subject.features is None and subject.weights is None:
        return found
    centres = centres if subject.weights is None else None
    n_words = max(_LEAST_WORDS, _WORDS_A_CLASS * len(trained))
    probes, usual = probes_of(subject, subject.is_plain and centres is None, n_words, may_quote)
    effects_of = partial(_asked, subject, usual) if centres is None else lambda changes: changes @ centres.centres.T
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


def _asked(subject: Subject, usual: sp.csr_array, changes: sp.csr_array) -> np.ndarray:
    rows = usual[np.zeros(changes.shape[0], np.intp)] + changes
    return (subject.scores(rows) - subject.scores(usual))[:, subject.trained]
