import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import manyclass as mc
from manyclass.models.network import estimator
from tests.support import blobs


def spirals(n_rows, seed=0):
    random = np.random.default_rng(seed)
    y, radius = random.integers(3, size=n_rows), random.uniform(0.2, 1, n_rows)
    angle = 7 * radius + 2 * np.pi * y / 3 + random.normal(0, 0.35, n_rows)
    return np.c_[radius * np.cos(angle), radius * np.sin(angle)], y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_learns_curved_classes_as_well_as_scikit_learns_network():
    (X, y), (X_new, y_new) = spirals(3000), spirals(3000, seed=1)
    scaler = StandardScaler().fit(X)
    peer = MLPClassifier((64, 64), learning_rate_init=0.005, max_iter=60, random_state=0).fit(scaler.transform(X), y)
    found = log_loss(y_new, mc.NeuralNetwork().fit(X, y).predict_proba(X_new))
    assert found < min(log_loss(y_new, peer.predict_proba(scaler.transform(X_new))) + 0.01, 0.06)


def test_skew_outliers_gaps_and_categories_need_no_preparation():
    def table(seed):
        X, y = spirals(2000, seed)
        frame = pd.DataFrame({"income": np.exp(6 * X[:, 0]), "y": X[:, 1], "town": np.array(list("ab"))[y % 2]})
        frame.loc[::50, "y"], frame.loc[7, "income"] = np.nan, 1e30
        return frame, y

    model, (frame, y) = mc.NeuralNetwork().fit(*table(0)), table(1)
    assert model.score(frame, y) > 0.96
    assert np.isfinite(model.predict_proba(frame[:3].assign(town="new", income=np.nan))).all()


def test_on_noise_it_stops_early_and_gives_the_priors():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(6000, 10)), random.choice(3, 6000, p=[0.6, 0.3, 0.1])
    model = mc.NeuralNetwork().fit(X[:3000], y[:3000])
    assert model.n_iter_ < 10
    assert log_loss(y[3000:], model.predict_proba(X[3000:])) < 0.915  # the priors have 0.898


def test_it_reads_the_telling_columns_of_a_wide_sparse_matrix():
    random, y = np.random.default_rng(0), np.arange(1500) % 3
    X = sp.hstack(
        [
            sp.random_array((1500, 3000), density=0.005, rng=random),
            sp.eye_array(30, format="csr")[10 * y + random.integers(10, size=1500)],
        ],
        "csr",
    )
    assert mc.NeuralNetwork().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.97


@pytest.mark.parametrize("name", ["neural-network", "boosting"])
def test_the_statistics_of_a_category_do_not_give_held_out_labels_away(name):
    random = np.random.default_rng(0)
    towns, y = random.integers(400, size=3000), random.integers(4, size=3000)
    y = np.where(random.random(3000) < 0.3, towns % 4, y)
    frame = pd.DataFrame({"town": [f"t{own}" for own in towns], "x": random.normal(size=3000)})
    model = mc.AutoClassifier(name, types={"town": "category"}).fit(frame[:2000], y[:2000])
    assert model.accuracy_ < model.score(frame[2000:], y[2000:]) + 0.03


def test_a_fold_that_goes_on_to_all_rows_is_as_good_as_a_new_fit_and_ignores_their_order(monkeypatch):
    (X, y), new = spirals(3000), spirals(3000, seed=1)
    anew = mc.AutoClassifier("neural-network").fit(X, y)
    monkeypatch.setattr(estimator, "_MIN_RESUMED_ROWS", 0)
    resumed, reversed_ = (mc.AutoClassifier("neural-network").fit(X[::step], y[::step]) for step in (1, -1))
    assert resumed.estimator_.n_iter_ > anew.estimator_.n_iter_
    assert resumed.score(*new) > anew.score(*new) - 0.005
    assert_array_equal(resumed.estimator_.predict_proba(X), reversed_.estimator_.predict_proba(X))


def test_one_and_two_threads_give_the_same_model():
    X, y = spirals(12_000)  # enough for several blocks of held-out rows
    one, two = (mc.NeuralNetwork(max_iter=5, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))


def test_max_iter_counts_epochs():
    assert mc.NeuralNetwork(max_iter=3, early_stopping=False).fit(*blobs()).n_iter_ == 3
    assert mc.NeuralNetwork(max_iter=3).fit(*spirals(3000)).n_iter_ == 3


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((), "one or more numbers"),
        ((8, 0), "one or more numbers"),
        (("8",), "one or more"),
        ((10**6, 10**6), "smaller"),
    ],
)
def test_impossible_layers_are_refused(sizes, message):
    with pytest.raises(ValueError, match=message):
        mc.NeuralNetwork(sizes).fit(*blobs())


@pytest.mark.parametrize(("n_classes", "width"), [(9, 128), (10, 192)])
def test_the_default_layers_are_as_wide_as_documented(n_classes, width):
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % n_classes
    layers = mc.NeuralNetwork(max_iter=1).fit(X, y).layers_
    assert [len(own.biases) for own in layers] == [width, width, width, n_classes]
