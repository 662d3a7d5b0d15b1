"""A budget bounds the work before and after the search too. Only counted work moves the clock."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import PredefinedSplit

import manyclass as mc
from manyclass.auto.budget.samples import Samples
from manyclass.auto.compression.small_fits import FewerWeights
from manyclass.auto.featurized import Featurized
from manyclass.core.targets.multiclass import Target
from manyclass.core.targets.multilabel import MultilabelTarget
from manyclass.core.targets.sequence import SequenceTarget
from manyclass.features.embeddings.pretrained.onnx_text import OnnxText
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.model_selection.c_path import CPath
from manyclass.model_selection.search import Search
from manyclass.utils.threads import checkpoint
from tests.clock import WorkClock
from tests.support import blobs, tickets

N_ROWS = 20_000


@pytest.fixture
def clock(monkeypatch):
    """Featurising takes a second for a thousand rows."""
    (own := WorkClock(monkeypatch)).charge(TableFeatures, "fit_encode", lambda self, table, *_: len(table) / 1000)
    return own


def logistic(budget, **params):
    return mc.AutoClassifier("logistic", params={"C": 1}, budget=budget, **params)


def n_sampled(model):
    (count,) = re.findall(r"left time to \w+ only ([\d,]+) of the", " ".join(model.notes_))
    return int(count.replace(",", ""))


def samples_of(target, times=None):
    weights, X = np.ones(len(target.codes)), np.arange(len(target.codes))[:, None]
    return Samples(Featurized(X, X, True, target, weights, weights, times=times), seed=0)


def numbered_tickets(n_rows):
    texts, labels = tickets(n_rows)
    return [f"{text} n{row}" for row, text in enumerate(texts)], labels


def test_features_get_a_quarter_of_the_budget_and_the_notes_say_how_many_rows_that_was(clock):
    model = logistic(20).fit(*blobs(N_ROWS))
    assert n_sampled(model) == pytest.approx(5000, abs=1)
    assert clock.now < 7
    assert model.notes_[0].startswith(f"Trained on {n_sampled(model):,} rows")
    assert "of the 20,000 rows" in " ".join(model.brief_notes_)


def test_an_ample_budget_changes_nothing(clock):
    X, y = blobs(N_ROWS)
    assert_allclose(logistic(200).fit(X, y).predict_proba(X), logistic(None).fit(X, y).predict_proba(X), atol=1e-3)


def test_compiling_in_the_first_trial_costs_no_rows(clock):
    compiling = itertools.chain([30], itertools.repeat(0))
    clock.charge(TableFeatures, "fit_encode", lambda *_: next(compiling))
    assert logistic(90).fit(*blobs(N_ROWS)).notes_[0].startswith("Trained on 20,000 rows")


def test_the_held_out_rows_of_a_sample_line_up_with_the_users(clock):
    X, y = blobs(N_ROWS)
    model = logistic(10).fit(X, y, sample_weight=np.arange(N_ROWS) % 4 > 0, groups=np.arange(N_ROWS) // 7)
    is_held, predictions = model.out_of_fold_
    assert 2000 < is_held.sum() <= n_sampled(model)
    assert not is_held[::4].any()
    assert_array_equal(predictions.outcomes.true, y[is_held])
    assert mc.Report.from_training(model, X).html


def test_a_counter_does_not_leak_the_class_of_a_sorted_file_into_a_sample(clock):
    X, y = blobs(N_ROWS)
    table = pd.DataFrame(X[np.argsort(y)]).add_prefix("x").assign(position=range(N_ROWS))
    model = logistic(10).fit(table, np.sort(y))
    assert n_sampled(model) < 4000
    assert model.features_.types_["position"] == "id"
    assert logistic(10, types={"position": "number"}).fit(table, np.sort(y)).features_.types_["position"] == "number"


def test_explanations_name_a_stored_row_by_its_place_among_all(clock):
    X, y = blobs(N_ROWS)
    model = mc.AutoClassifier("neighbors", budget=10).fit(X, y)
    row = np.flatnonzero(model.out_of_fold_[0])[-1]
    assert row > n_sampled(model)
    assert model.explain(X[[row]])[0].neighbours[0].row == row


def test_the_users_own_splits_and_an_audit_keep_every_row(clock):
    X, y = blobs(6000)
    assert logistic(3, cv=PredefinedSplit(np.arange(6000) % 2)).fit(X, y).notes_[0].startswith("Trained on 6,000")
    y[-1] = (y[-1] + 1) % 4
    X[-1] = 5 * X[y == (y[-1] + 3) % 4].mean(axis=0)
    assert 5999 in mc.audit(X, y, model=logistic(3)).rows


def test_the_winner_of_a_short_search_is_scored_again_on_more_rows(monkeypatch):
    def explore(space, search, hint):
        search.attempt(space, [space.default_params])
        clock.now += 5
        checkpoint()

    clock = WorkClock(monkeypatch)
    monkeypatch.setattr(CPath, "explore", explore)
    model = mc.AutoClassifier("logistic", budget=10).fit(*blobs(N_ROWS))
    assert "The budget cut the search short." in model.notes_
    assert model.leaderboard_.fractions.tolist() == [1]


def test_a_slow_family_does_not_keep_the_others_from_the_later_rounds(monkeypatch):
    WorkClock(monkeypatch).charge(Search, "attempt", lambda search, space, *_: 30 * (space.name == "forest"))
    model = mc.AutoClassifier(budget=100, n_jobs=1).fit(*blobs(4000))
    assert "The budget cut the search short." in model.notes_
    assert np.count_nonzero(model.leaderboard_.fractions == 1) > 1


def test_a_sample_keeps_every_class_its_prior_and_the_ends_of_time():
    codes = np.repeat([0, 1, 2, 3], [9000, 970, 28, 2])
    times = np.random.default_rng(0).permutation(len(codes)).astype(float)
    sample = samples_of(Target(np.arange(4), codes), times).take(500)
    assert np.bincount(sample.target.codes)[2:].tolist() == [5, 2]
    assert_allclose(
        sample.target.class_weights(sample.weights) / sample.weights.sum(), [0.9, 0.097, 0.0028, 0.0002], rtol=0.1
    )
    assert (sample.times.min(), sample.times.max()) == (0, 9999)
    assert_array_equal(sample.data[:, 0], np.flatnonzero(sample.is_sampled))


def test_a_sample_keeps_every_label_of_the_sets():
    sets = [["a"]] * 5000 + [["b", "c"]] * 3 + [["a", "b"]] * 40 + [[]] * 500
    samples = samples_of(MultilabelTarget.from_labels(sets, len(sets)))
    assert (samples.take(samples.n_needed).target.members.sum(axis=0) >= [5, 5, 3]).all()


def test_a_sample_keeps_sequences_whole():
    names, codes = np.arange(7000) // 7, np.r_[np.arange(6999) % 2, 2]
    sample = samples_of(SequenceTarget.of(Target(np.arange(3), codes), names)).take(500)
    assert np.bincount(sample.target.numbers).tolist() == [7] * 71
    assert sample.target.follows.sum() == 6 * 71
    assert 2 in sample.target.codes


@pytest.fixture
def encoded(monkeypatch):
    """The texts that the encoder reads, at a hundred a second."""
    seen = []
    WorkClock(monkeypatch).charge(OnnxText, "vectors", lambda self, texts: seen.extend(texts) or len(texts) / 100)
    return seen


def test_an_encoder_reads_as_many_rows_as_there_is_time_for_and_each_once(text_encoder, encoded, monkeypatch):
    monkeypatch.setenv("MANYCLASS_VECTOR_CACHE", "off")
    texts, labels = numbered_tickets(3000)
    model = logistic(10, embeddings=text_encoder).fit(texts, labels)
    assert 550 < n_sampled(model) < 650
    assert len(encoded) < n_sampled(model) + 5
    is_held = model.out_of_fold_[0]
    whole = logistic(None, embeddings=text_encoder).fit(np.array(texts)[is_held].tolist(), np.array(labels)[is_held])
    assert_allclose(model.predict_proba(texts[:50]), whole.predict_proba(texts[:50]), atol=0.01)


def test_cached_vectors_let_a_second_fit_go_further_and_no_longer(text_encoder, encoded, monkeypatch, tmp_path):
    monkeypatch.setenv("MANYCLASS_VECTOR_CACHE", str(tmp_path))
    clock, data = WorkClock(monkeypatch), numbered_tickets(3000)
    clock.charge(OnnxText, "vectors", lambda self, texts: len(texts) / 100)
    first, second = (n_sampled(logistic(10, embeddings=text_encoder).fit(*data)) for _ in range(2))
    assert second > 1.8 * first
    assert clock.now < 17


def test_time_is_kept_for_encoding_the_validation_rows(text_encoder, encoded, monkeypatch):
    monkeypatch.setenv("MANYCLASS_VECTOR_CACHE", "off")
    texts, labels = numbered_tickets(3500)
    model = logistic(10, embeddings=text_encoder).fit(texts[500:], labels[500:], X_val=texts[:500], y_val=labels[:500])
    assert len(encoded) < 900
    assert model.out_of_fold_[0].sum() == 500


@pytest.mark.parametrize("budget", [1e-3, 12, 1e6])
def test_shrinking_stops_in_time_and_still_keeps_the_size(budget, monkeypatch, tmp_path):
    (clock := WorkClock(monkeypatch)).charge(FewerWeights, "fitted", lambda *_: 1)
    model = mc.AutoClassifier(budget=budget, max_size=15_000, n_jobs=1).fit(*numbered_tickets(8000))
    mc.save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size <= 15_000
    assert clock.now <= max(budget, 4)  # one fold, and the last fit until it is small enough
    assert model.accuracy_ == pytest.approx(model.score(*tickets(1000, seed=1)), abs=0.05)
    assert any("small model short" in line for line in model.notes_) == (budget < 1)
