import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import manyclass as mc
from manyclass.auto import diversity, suggesting
from manyclass.auto.suggesting import Suggester
from manyclass.core.rows import row_ranges
from manyclass.utils.errors import InputError
from tests.support import blobs, tickets

TEXTS, LABELS = tickets(60)


def fitted(X, y, estimator="logistic"):
    return mc.AutoClassifier(estimator, params={"C": 10.0} if estimator == "logistic" else None).fit(X, y)


@pytest.fixture(scope="module")
def of_texts():
    return fitted(pd.DataFrame({"text": TEXTS}), pd.Series(LABELS, name="team"))


@pytest.fixture(scope="module")
def of_plane():
    """Three classes in a row, whose borders lie at -2 and 2."""
    y = np.arange(300) % 3
    return fitted(np.random.default_rng(0).normal(size=(300, 2)) + np.c_[4 * y - 4, 0 * y], y)


def around(centre, count, spread=0.05, seed=0):
    return centre + spread * np.random.default_rng(seed).normal(size=(count, 2))


def test_each_doubtful_cluster_gets_a_row_before_any_gets_a_second(of_plane):
    centres = [(-2, 0), (2.2, 0), (-4, 0), (0, 0), (4, 0)]
    pool = np.vstack([around(centre, 100, seed=at) for at, centre in enumerate(centres)])
    margins = np.diff(np.sort(of_plane.predict_proba(pool))[:, -2:])[:, 0]
    assert len(set(np.argsort(margins)[:2] // 100)) == 1
    assert set(mc.suggest(of_plane, pool, 2).rows // 100) == {0, 1}


def test_rows_far_from_every_class_are_chosen_though_the_model_is_sure_of_them(of_plane):
    known = np.random.default_rng(1).normal(size=(900, 2)) + np.c_[4 * (np.arange(900) % 3) - 4, np.zeros(900)]
    pool = np.vstack([known, around((15, 0), 30, spread=0.5)])
    found = mc.suggest(of_plane, pool, 5)
    assert of_plane.predict_proba(pool[900:]).max(axis=1).min() > 0.99
    assert (found.rows >= 900).any()
    assert found.is_unfamiliar[found.rows >= 900].all()
    assert not found.is_unfamiliar.all()


def test_the_hints_are_the_models_likeliest_classes(of_texts):
    pool = tickets(50, seed=1)[0]
    found = mc.suggest(of_texts, pool, 10)
    proba = of_texts.predict_proba(pool)[found.rows]
    assert found.classes.tolist() == of_texts.classes_[np.argsort(-proba, axis=1)].tolist()
    np.testing.assert_allclose(found.probabilities, -np.sort(-proba, axis=1))


def test_no_row_is_a_copy_a_training_row_empty_labelled_or_excluded(of_texts):
    texts = ["my parcel", "My parcel ", "my parcel", TEXTS[0], "", None, "known", "known", "excluded", "rain"]
    pool = pd.DataFrame({"text": texts, "team": [None] * 7 + ["card", None, ""]})
    found = mc.suggest(of_texts, pool, 10, exclude=["excluded"])
    assert sorted(texts[row].strip().lower() for row in found.rows) == ["my parcel", "rain"]


def test_a_pool_of_training_rows_gives_no_row(of_texts):
    found = mc.suggest(of_texts, TEXTS, 5)
    assert (found.rows.shape, found.classes.shape, found.probabilities.shape) == ((0,), (0, 3), (0, 3))


def test_a_frequent_row_goes_before_a_rare_one_of_equal_doubt(of_texts):
    for frequent, rare in (("xxx", "zzz"), ("zzz", "xxx")):
        pool = [rare, *[frequent] * 5]
        assert [pool[row] for row in mc.suggest(of_texts, pool, 2).rows] == [frequent, rare]


def test_a_flood_of_copies_leaves_room_for_other_rows(of_plane, monkeypatch):
    monkeypatch.setattr(suggesting, "MAX_COMPARED", 50)
    pool = np.vstack([np.tile([-2.0, 0], (5000, 1)), around((0, 0), 20, spread=0.3)])
    assert np.count_nonzero(mc.suggest(of_plane, pool, 10).rows >= 5000) == 9


def test_batches_change_nothing_and_what_is_held_stays_bounded(of_plane, monkeypatch):
    monkeypatch.setattr(suggesting, "MAX_COMPARED", 100)
    pool = of_plane.validate(around((0, 0), 3000, spread=3))
    suggester, held = Suggester(of_plane, 20), []
    for rows in row_ranges(len(pool), 70):
        suggester.offer(batch := pool.take(rows), of_plane.score_rows(batch, with_distance=True), None)
        held.append(sum(len(part.X) for part in suggester._parts))
    assert max(held) <= 200
    assert suggester.choose().rows.tolist() == mc.suggest(of_plane, pool, 20).rows.tolist()


def test_more_rows_than_are_compared_at_once_still_cover_both_borders(of_plane, monkeypatch):
    monkeypatch.setattr(diversity, "MAX_COMPARED", 100)
    pool = np.vstack([around((x, 0), 150, spread=0.2, seed=x + 5) for x in (-2, 2)])
    rows = mc.suggest(of_plane, pool, 120).rows
    assert len(set(rows)) == 120
    assert 40 < np.count_nonzero(rows < 150) < 80


@pytest.mark.parametrize("estimator", ["linear-svm", "kernel-svm", "decision-tree", "boosting", "naive-bayes"])
def test_the_rows_are_harder_than_the_pool_for_any_family(estimator):
    X, y = blobs(1500, 4, 3, spread=1.2)
    model = fitted(X[:300], y[:300], estimator)
    is_wrong = model.predict(X[300:]) != y[300:]
    assert is_wrong[mc.suggest(model, X[300:], 60).rows].mean() > is_wrong.mean()


def test_a_sparse_matrix_is_a_pool_too():
    X, y = blobs(200, 4, 3)
    model = fitted(sp.csr_array(X[:100]), y[:100])
    assert sorted(mc.suggest(model, sp.csr_array(X), 150).rows) == list(range(100, 200))


def test_wild_cells_and_a_text_without_words_do_no_harm():
    rows = pd.DataFrame({"text": TEXTS, "amount": np.arange(60) % 7 + 0.5})
    pool = pd.DataFrame({"text": "", "amount": [1e29, -1e29, 2.0, np.nan]})
    assert sorted(mc.suggest(fitted(rows, LABELS), pool, 4).rows) == [0, 1, 2]


@pytest.mark.parametrize(
    ("model", "count", "message"),
    [
        (mc.LogisticRegression(), 5, "must be an AutoClassifier, not a LogisticRegression"),
        (mc.AutoClassifier(), 5, "fit"),
        (mc.AutoClassifier(), 0, "count got 0"),
    ],
)
def test_a_wrong_model_or_count_is_refused(model, count, message):
    with pytest.raises(ValueError, match=message):
        mc.suggest(model, TEXTS, count)


def test_a_pool_whose_every_row_has_a_label_is_refused(of_texts):
    with pytest.raises(InputError, match='Every row has a label in "team"'):
        mc.suggest(of_texts, pd.DataFrame({"text": ["rain"], "team": ["card"]}), 5)


def test_a_pool_without_the_models_column_is_refused(of_texts):
    with pytest.raises(InputError, match='no column "text"'):
        mc.suggest(of_texts, pd.DataFrame({"body": TEXTS, "id": 1}), 5)
