import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import manyclass as mc
from manyclass.cli.main import run
from manyclass.format.packing import packed, packed_if_coarse, unpacked
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore:So small a model")


def chatter(n_rows, seed=0, n_classes=6, signal=0.3):
    """Each class has ten words of its own among a thousand."""
    random, words = np.random.default_rng(seed), np.random.default_rng(9).integers(97, 123, (1000, 6))
    words, y = np.array(["".join(map(chr, word)) for word in words]), np.arange(n_rows) % n_classes
    own = 10 * y[:, None] + random.integers(10, size=(n_rows, 6))
    picks = np.where(random.random((n_rows, 6)) < signal, own, random.integers(600, 1000, (n_rows, 6)))
    return list(map(" ".join, words[picks])), y


def size_of(model, path):
    mc.save(model, path)
    return path.stat().st_size


@pytest.mark.parametrize(
    "estimator",
    ["auto", "label-tree", pytest.param("one-vs-one", marks=pytest.mark.slow)],
)
def test_a_text_model_fits_and_its_promise_holds_on_fresh_rows(tmp_path, estimator):
    (X, y), fresh = chatter(900), chatter(3000, seed=1)
    whole, small = (mc.AutoClassifier(estimator, max_size=most).fit(X, y) for most in (None, 23_000))
    assert 15_000 < size_of(small, tmp_path / "small") <= 23_000 < size_of(whole, tmp_path / "whole") / 8
    loaded = mc.load(tmp_path / "small")
    assert_array_equal(loaded.predict_proba(fresh[0]), small.predict_proba(fresh[0]))
    assert loaded.score(*fresh) > whole.score(*fresh) - 0.03
    assert loaded.score(*fresh) == pytest.approx(small.accuracy_, abs=0.04)
    assert mc.metrics.evaluate(fresh[1], loaded.predict_proba(fresh[0])).ece < 0.05
    assert f"accuracy went from {whole.accuracy_:.2%} to {small.accuracy_:.2%}" in small.notes_[-1]


def test_held_out_rows_have_no_say_in_which_ngrams_stay():
    """If they had, labels that are pure noise would seem to be learnt."""
    model = mc.AutoClassifier("logistic", max_size=20_000).fit(*chatter(600, n_classes=2, signal=0))
    assert "Shrank" in model.notes_[-1]
    assert model.accuracy_ < 0.57


@pytest.mark.parametrize("estimator", ["kernel-svm", "neighbors", "decision-tree"])
def test_a_model_that_grows_with_its_rows_keeps_fewer(tmp_path, estimator):
    X, y = blobs(4000, 6, 4, spread=1.2)
    params = {"kernel-svm": {"C": 1, "gamma": 0.1}, "neighbors": {"n_neighbors": 9}, "decision-tree": {"ccp_alpha": 0}}
    model = mc.AutoClassifier(estimator, params=params[estimator], max_size=14_000).fit(X[:3000], y[:3000])
    assert size_of(model, tmp_path / "model") <= 14_000
    assert re.search(r"on [\d,]+ of 3,000 rows", model.notes_[-1])
    assert mc.load(tmp_path / "model").score(X[3000:], y[3000:]) == pytest.approx(model.accuracy_, abs=0.05)


@pytest.mark.parametrize(
    ("estimator", "params", "most"),
    [("boosting", None, 24_000), ("forest", None, 24_000), ("one-vs-all", {"estimator": "forest"}, 70_000)],
)
def test_an_ensemble_keeps_fewer_leaves(tmp_path, estimator, params, most):
    X, y = blobs(4000, 6, 8, spread=1.5)
    whole, model = (mc.AutoClassifier(estimator, params=params, max_size=size) for size in (None, most))
    assert size_of(model.fit(X[:3000], y[:3000]), tmp_path / "model") <= most
    assert re.search(r"on [\d,]+ of [\d,]+ leaves", model.notes_[-1])
    accuracy = mc.load(tmp_path / "model").score(X[3000:], y[3000:])
    assert accuracy == pytest.approx(model.accuracy_, abs=0.04)
    assert accuracy > whole.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) - 0.05


def test_a_model_that_fits_is_left_as_it_is():
    X, y = blobs()
    whole, bounded = (mc.AutoClassifier("logistic", max_size=most).fit(X, y) for most in (None, 10**6))
    assert_array_equal(bounded.predict_proba(X), whole.predict_proba(X))
    assert "nothing was pruned" in bounded.notes_[-1]


@pytest.mark.filterwarnings("ignore:.*held out")
def test_so_few_rows_that_none_is_held_out_are_no_obstacle(tmp_path):
    X = [" ".join(chatter(40, seed)[0]) for seed in range(3)]
    model = mc.AutoClassifier(max_size=14_000).fit(X, [0, 1, 2])
    assert size_of(model, tmp_path / "model") <= 14_000
    assert model.predict(X).tolist() == [0, 1, 2]


def test_a_ready_matrix_is_shrunk_by_its_weights_alone(tmp_path):
    texts, y = chatter(900)
    X = mc.TextFeatures().fit_transform(texts)
    model = mc.AutoClassifier("linear-svm", max_size=20_000).fit(X, y)
    assert size_of(model, tmp_path / "model") <= 20_000
    assert model.accuracy_ > 0.75


@pytest.mark.parametrize("flags", ["", "--label-separator |", "--label-separator | --param chain=true --param C=1"])
def test_the_command_line_keeps_to_the_size_also_after_calibrating(tmp_path, monkeypatch, capfd, flags):
    monkeypatch.chdir(tmp_path)
    texts, y = chatter(600)
    unused = {f"column {n} {np.sin(n)}": 0 for n in range(200)}
    pd.DataFrame({"text": texts, "label": y, **unused}).to_csv("rows.csv", index=False)
    pd.DataFrame({"text": [f"{text} again" for text in texts], "label": y}).to_csv("fresh.csv", index=False)
    assert run(f"train rows.csv --label label -o model --max-size 40kB {flags}".split()) == 0
    assert "held-out rows, " + ("micro-F1" if flags else "accuracy") + " went from" in capfd.readouterr().err
    assert run(["calibrate", "model", "fresh.csv", "-o", "again"]) == 0
    assert max((tmp_path / name).stat().st_size for name in ("model", "again")) <= 40_000


def test_a_size_that_cannot_be_met_is_refused_before_any_fit(monkeypatch):
    monkeypatch.delattr(mc.AutoClassifier, "_featurize")
    with pytest.raises(ValueError, match="A size of 2 kB cannot be met: no model of 6 classes takes under 9"):
        mc.AutoClassifier(max_size=2000).fit(*chatter(60))


def test_other_refusals_and_a_dear_size_say_why():
    for name in ("naive-bayes", "perceptron"):
        with pytest.raises(ValueError, match=f"{name} cannot be shrunk"):
            mc.AutoClassifier(name, max_size=20_000).fit(*chatter(300))
    with pytest.raises(ValueError, match="neighbors keeps all its features"):
        mc.AutoClassifier("neighbors", max_size=20_000).fit(*chatter(300))
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 900)))
    with pytest.raises(ValueError, match="leave no room"):
        mc.AutoClassifier("logistic", params={"C": 1}, max_size=10_000).fit(wide, np.arange(60) % 3)
    with pytest.warns(UserWarning, match="So small a model loses much"):
        mc.AutoClassifier("linear-svm", max_size=11_000).fit(*chatter(1200, n_classes=60, signal=0.5))


@given(
    st.sampled_from(["f4", "f8", "i4", "i8"]).flatmap(lambda kind: arrays(kind, st.integers(1, 300))),
    st.sampled_from([np.sort, np.asarray, lambda flat: flat.reshape(40, -1), lambda flat: flat.reshape(40, -1).T]),
)
def test_packing_gives_back_every_bit(values, arranged):
    array, entries = arranged(np.random.default_rng(0).choice(values, 2000)), []
    stored = packed(array, lambda own: entries.append(own.copy(order="K")) or str(len(entries) - 1))
    found = unpacked(stored, lambda name: entries[int(name)])
    assert isinstance(stored, dict)
    assert (found.dtype, found.strides, found.tobytes()) == (array.dtype, array.strides, array.tobytes())


def test_the_default_text_model_is_saved_in_a_third_of_the_bytes_and_loses_next_to_nothing(tmp_path, monkeypatch):
    (X, y), fresh = chatter(1500, n_classes=30, signal=0.5), chatter(3000, seed=1, n_classes=30, signal=0.5)
    rounded = mc.AutoClassifier(random_state=0).fit(X, y)
    monkeypatch.setattr("manyclass.auto.classifier.round_to_bytes", lambda model: None)
    whole = mc.AutoClassifier(random_state=0).fit(X, y)
    assert size_of(rounded, tmp_path / "rounded") < size_of(whole, tmp_path / "whole") / 3
    loaded = mc.load(tmp_path / "rounded")
    assert_array_equal(loaded.predict_proba(fresh[0]), rounded.predict_proba(fresh[0]))
    assert np.abs(loaded.predict_proba(fresh[0]) - whole.predict_proba(fresh[0])).max(axis=1).mean() < 0.005
    assert loaded.score(*fresh) == pytest.approx(whole.score(*fresh), abs=0.002)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n_levels", "last", "is_packed"), [(256, 1, True), (257, 1, False), (256, 1.001, False)])
def test_only_an_array_of_few_coarse_values_is_packed_and_it_comes_back_whole(order, n_levels, last, is_packed):
    array, entries = np.asarray(np.arange(140_000).reshape(-1, 7) % n_levels - 128, np.float32, order), []
    array[-1, -1] = last
    stored = packed_if_coarse(array, lambda own: entries.append(own) or str(len(entries) - 1))
    assert isinstance(stored, dict) == is_packed
    assert_array_equal(unpacked(stored, lambda name: entries[int(name)]), array, strict=True)
