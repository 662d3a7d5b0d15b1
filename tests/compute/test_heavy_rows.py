import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import manyclass as mc
from manyclass.compute.distance.heavy_rows import all_squared_distances, squared_distances, suits_lanes
from manyclass.compute.distance.proximity import Measure, rows_of
from manyclass.compute.distance.tiles import SQUARED_DISTANCE
from manyclass.compute.sparse import as_csr
from manyclass.solvers.kernel import problem
from tests.support import unit_rows, word_counts

X, Y = word_counts(n_rows=150, n_words=3000, n_classes=3, length=2500)
X = unit_rows(X.sign()).astype(np.float32)


@pytest.mark.parametrize("count", [1, 17, 150])
@pytest.mark.parametrize("X", [X, as_csr(X)], ids=["SciPy", "ours"])
def test_gaps_are_those_of_scipy(count, X):
    rows, expected = rows_of(X[:count], Measure(SQUARED_DISTANCE)), cdist(X.toarray(), X.toarray(), "sqeuclidean")
    assert_allclose(squared_distances(rows, X), expected[:count], atol=1e-5)
    assert_allclose(gaps := all_squared_distances(rows, X[:count]), expected[:count, :count], atol=1e-5)
    assert_array_equal(gaps, gaps.T)


@pytest.mark.parametrize("multi_class", ["one_vs_all", "one_vs_one"])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_the_fit_is_libsvms_also_beside_a_column_that_float32_products_would_blur(multi_class, offset):
    rows = sp.hstack([X, np.full((150, 1), offset)], format="csr")
    assert suits_lanes(rows, rows.power(2).sum(axis=1), 0.5) == (offset == 0)
    ours = mc.KernelSVM(3, gamma=0.5, multi_class=multi_class, tol=1e-5).fit(rows[:100], Y[:100])
    peer = SVC(C=3, gamma=0.5, tol=1e-6)
    peer = (OneVsRestClassifier(peer) if multi_class == "one_vs_all" else peer).fit(X[:100].toarray(), Y[:100])
    scores = ours.decision_function(rows[100:])
    assert_allclose(scores, peer.decision_function(X[100:].toarray()), atol=2e-3)
    assert_allclose(ours.decision_function(rows[[140]]), scores[[40]], atol=1e-12)


def test_a_search_computes_the_gaps_once_and_finds_what_it_would_without_them(monkeypatch):
    calls, y = [], np.where(np.arange(150) % 5, Y, 0)
    monkeypatch.setattr(problem, "all_squared_distances", lambda *rows: calls.append(1) or all_squared_distances(*rows))
    one, three, uncached = (
        mc.KernelSVM("cv", gamma="cv", tol=1e-5, **settings).fit(X, y)
        for settings in ({"n_jobs": 1}, {"n_jobs": 3}, {"cache_size": 0.05})
    )
    assert len(calls) == 2
    assert_array_equal(one.decision_function(X), three.decision_function(X))
    assert_allclose(one.cv_curve_, uncached.cv_curve_, atol=0.01)
