"""Drift on public data. The race `drift` measures the same over more sets, splits and classes."""

import numpy as np
import pandas as pd
import pytest

import manyclass as mc

pytestmark = pytest.mark.slow


def pooled(real_data, name, seed):
    """A published test file may have other class shares than its training file, so like rows are a split of both."""
    parts = (pd.read_csv(real_data / name / f"{part}.csv.gz", keep_default_na=False) for part in ("train", "test"))
    rows = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=seed)
    return rows.drop(columns="label"), rows.label


@pytest.mark.parametrize(("name", "estimator"), [("banking77", "auto"), ("letter", "forest")])
def test_like_rows_raise_at_most_one_alarm_in_twenty_and_the_estimate_is_close(real_data, name, estimator):
    X, y = pooled(real_data, name, 0)
    model, X, y = mc.AutoClassifier(estimator).fit(X[:7000], y[:7000]), X[7000:], y[7000:]
    for size in (10, 200, 2000):
        assert sum(mc.drift(model, X.sample(size, random_state=seed)).drifted for seed in range(20)) <= 1
    found = mc.drift(model, X.iloc[np.arange(100_000) % len(X)])
    assert not found.drifted
    assert found.accuracy.value == pytest.approx(model.score(X, y), abs=0.02)


@pytest.mark.parametrize("place", range(0, 77, 11))
def test_a_tenth_of_two_thousand_rows_from_an_unseen_class_is_noticed(real_data, place):
    X, y = pooled(real_data, "banking77", place)
    is_unseen = y == np.unique(y)[place]
    unseen, X, y = X[is_unseen], X[~is_unseen], y[~is_unseen]
    model = mc.AutoClassifier().fit(X[1800:], y[1800:])
    assert mc.drift(model, pd.concat([X[:1800], unseen.iloc[np.arange(200) % len(unseen)]])).drifted
    assert not mc.drift(model, X[:1800]).drifted
