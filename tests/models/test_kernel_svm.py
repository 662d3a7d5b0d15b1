import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.svm import SVC

import manyclass as mc
from manyclass.core.folds import row_keys, stratified_folds
from manyclass.core.validation import seed_from
from manyclass.models.kernel import trainer
from manyclass.solvers.kernel import binary
from tests.support import blobs, unit_rows, word_counts

KERNELS = [
    {"kernel": "rbf", "gamma": 0.2},
    {"kernel": "rbf", "gamma": "scale"},
    {"kernel": "poly", "gamma": "auto", "degree": 2, "coef0": 1.0},
    {"kernel": "linear"},
]


def in_row_order(model):
    return model.dual_coef_[:, np.argsort(model.support_)]


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("settings", KERNELS, ids=lambda settings: "-".join(map(str, settings.values())))
def test_one_vs_one_has_libsvms_solution_and_attributes(settings, n_classes):
    X, y = blobs(n_rows=150, n_classes=n_classes, spread=0.7)
    X, weights = X + 0.5, 1 + np.arange(150) % 3
    copies = X.repeat(weights, axis=0)
    width = {"gamma": 1 / (6 * copies.var())} if settings.get("gamma") == "scale" else {}
    ours = mc.KernelSVM(0.7, tol=1e-8, **settings).fit(X, y, weights)
    peer = SVC(C=0.7, tol=1e-7, **settings | width).fit(X, y, weights)
    assert_array_equal(np.sort(ours.support_), np.sort(peer.support_))
    assert_array_equal(ours.n_support_, peer.n_support_)
    assert_allclose(ours.support_vectors_, X[ours.support_], atol=1e-6)
    assert_allclose(in_row_order(ours), in_row_order(peer), atol=0.01)
    assert_allclose(ours.intercept_, peer.intercept_, atol=1e-3)
    assert_allclose(ours.decision_function(X + 0.1), peer.decision_function(X + 0.1), atol=1e-3)


def binary_objectives(model, X, y, C):
    coef, scores = model.dual_coef_[0], model.decision_function(X)
    norm = coef @ rbf_kernel(X[model.support_], gamma=model.gamma_) @ coef
    return 0.5 * norm + C * np.maximum(1 - (2 * y - 1) * scores, 0).sum(), np.abs(coef).sum() - 0.5 * norm


@pytest.mark.parametrize("C", [1e-3, 1, 100, 1e4])
@pytest.mark.parametrize("n_rows", [300, 4000], ids=["within one working set", "past one"])
def test_the_default_tol_closes_the_duality_gap(C, n_rows):
    X, y = make_moons(n_rows, noise=0.35, random_state=0)
    model = mc.KernelSVM(C, gamma=20 if C < 1e4 else 200).fit(X, y)
    primal, dual = binary_objectives(model, X, y, C)
    assert abs(model.dual_coef_.sum()) < 1e-9 * C * n_rows
    assert np.abs(model.dual_coef_).max() <= C
    assert primal - dual < (1.1e-3 if C < 1e4 else 1e-2) * dual


@pytest.mark.parametrize("multi_class", ["one_vs_one", "one_vs_all", "weston_watkins"])
@pytest.mark.parametrize("kind", ["narrow", "wide", "sparse"])
def test_a_tiny_cache_changes_only_the_way_to_the_optimum(kind, multi_class):
    X, y = word_counts(500, n_classes=3) if kind == "sparse" else blobs(500, 4 if kind == "narrow" else 60, 3, 0.3)
    X = unit_rows(X) if kind == "sparse" else X
    roomy, tight = (mc.KernelSVM(multi_class=multi_class, tol=1e-6, cache_size=size).fit(X, y) for size in (100, 0.01))
    assert_allclose(tight.class_scores(X), roomy.class_scores(X), atol=2e-3)


def test_work_cut_into_the_shortest_calls_gives_the_same_bits(monkeypatch):
    X, y = blobs(n_features=60, spread=0.2)
    whole = mc.KernelSVM().fit(X, y)
    advance = binary._advance
    monkeypatch.setattr(binary, "_advance", lambda *arguments: advance(*arguments[:-1], 1.0))
    assert_array_equal(mc.KernelSVM().fit(X, y).dual_coef_, whole.dual_coef_)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_sparse_rows_and_a_precomputed_kernel_give_libsvms_scores(kernel):
    X, y = word_counts(400, n_classes=4)
    X, new = unit_rows(X)[:300], unit_rows(X)[300:]
    wanted = SVC(kernel=kernel, gamma=0.8, tol=1e-6).fit(X.toarray(), y[:300]).decision_function(new.toarray())
    assert_allclose(
        mc.KernelSVM(kernel=kernel, gamma=0.8, tol=1e-7).fit(X, y[:300]).decision_function(new), wanted, atol=1e-3
    )
    among, against = (pairwise_kernels(part, X, kernel, filter_params=True, gamma=0.8, coef0=0) for part in (X, new))
    assert_allclose(
        mc.KernelSVM(kernel="precomputed", tol=1e-7).fit(among, y[:300]).decision_function(against), wanted, atol=1e-3
    )


def test_one_vs_all_is_libsvm_for_each_class():
    X, y = blobs(spread=0.7)
    model = mc.KernelSVM(2, gamma=0.2, multi_class="one_vs_all", positive_weight=3, tol=1e-7).fit(X, y)
    peers = [SVC(C=2, gamma=0.2, class_weight={True: 3}, tol=1e-6).fit(X, y == code) for code in range(4)]
    assert_allclose(model.decision_function(X).T, [peer.decision_function(X) for peer in peers], atol=1e-3)


@pytest.mark.parametrize("C", [0.01, 1, 30])
@pytest.mark.parametrize("multi_class", ["crammer_singer", "weston_watkins"])
def test_joint_losses_reach_the_optimum_of_a_general_solver(multi_class, C):
    X, y = blobs(n_rows=31, n_features=2, n_classes=3)
    gram, own = rbf_kernel(X, gamma=0.5), np.eye(3, dtype=bool)[y]
    spread = np.array([np.eye(31)[:, [row]] * (own[row] * 1.0 - np.eye(3)[k]) for row, k in np.argwhere(~own)])
    hessian, balance = np.einsum("pik,ij,qjk->pq", spread, gram, spread), spread.sum(axis=1).T[:2]
    constraints = [{"type": "eq", "fun": lambda a: balance @ a}]
    if multi_class == "crammer_singer":
        constraints.append({"type": "ineq", "fun": lambda a: C - a.reshape(-1, 2).sum(axis=1)})
    optimum = -minimize(
        lambda a: (0.5 * a @ hessian @ a - a.sum(), hessian @ a - 1),
        np.zeros(62),
        jac=True,
        bounds=[(0, C)] * 62,
        constraints=constraints,
        options={"ftol": 1e-12, "maxiter": 500},
    ).fun
    model = mc.KernelSVM(C, gamma=0.5, multi_class=multi_class).fit(X, y)
    scores, coef = model.decision_function(X), model.dual_coef_
    shortfalls = np.maximum(1 + scores - scores[own][:, None], 0) * ~own
    loss = shortfalls.max(axis=1).sum() if multi_class == "crammer_singer" else shortfalls.sum()
    objective = 0.5 * np.trace(coef @ gram[model.support_][:, model.support_] @ coef.T) + C * loss
    assert objective == pytest.approx(optimum, rel=1e-3)


@pytest.mark.parametrize("multi_class", ["one_vs_one", "one_vs_all", "crammer_singer", "weston_watkins"])
def test_the_intercept_is_not_penalised(multi_class):
    model = mc.KernelSVM(1e-6, multi_class=multi_class).fit(np.zeros((10, 1)), [0] * 2 + [1] * 8)
    assert model.decision_function([[0]]) == pytest.approx(1, abs=0.02)


def test_a_search_scores_each_setting_as_libsvm_does_on_the_same_folds():
    X, y = make_moons(400, noise=0.25, random_state=0)
    model = mc.KernelSVM("cv", gamma="cv", tol=1e-6).fit(X, y)
    folds = PredefinedSplit(stratified_folds(y, np.ones(400), row_keys(X), None, seed_from(0)).of_row)
    for C, gamma, accuracy in model.cv_curve_:
        assert cross_val_score(SVC(C=C, gamma=gamma, tol=1e-6), X, y, cv=folds).mean() == pytest.approx(
            accuracy, abs=0.003
        )
    assert_allclose(
        model.decision_function(X), mc.KernelSVM(model.C_, gamma=model.gamma_, tol=1e-6).fit(X, y).decision_function(X)
    )


def test_a_search_judges_by_the_votes_that_will_predict():
    X, y = blobs(n_rows=600, n_classes=20, spread=0.5)
    folds = PredefinedSplit(stratified_folds(y, np.ones(600), row_keys(X), None, seed_from(0)).of_row)
    for C, _, accuracy in mc.KernelSVM("cv", gamma=0.2, tol=1e-7).fit(X, y).cv_curve_:
        assert cross_val_score(mc.KernelSVM(C, gamma=0.2, tol=1e-7), X, y, cv=folds).mean() == pytest.approx(accuracy)


def checkerboard(n_rows, seed=0):
    X = np.random.default_rng(seed).uniform(0, 5, (n_rows, 2))
    return X, X.astype(int).sum(axis=1) % 3


def test_a_search_walks_far_from_the_usual_width():
    assert mc.KernelSVM().fit(*checkerboard(1500)).score(*checkerboard(1000, seed=1)) < 0.7
    assert mc.KernelSVM("cv", gamma="cv").fit(*checkerboard(1500)).score(*checkerboard(1000, seed=1)) > 0.92


@pytest.mark.parametrize("multi_class", ["crammer_singer", "weston_watkins"])
def test_with_every_row_a_landmark_the_fit_is_the_exact_one(multi_class):
    X, y = blobs(n_rows=90)
    exact, spanned = (
        mc.KernelSVM(multi_class=multi_class, landmarks=count, tol=1e-6).fit(X, y) for count in (None, 500)
    )
    assert_allclose(spanned.decision_function(X + 0.2), exact.decision_function(X + 0.2), atol=0.01)


def test_landmarks_take_over_when_the_exact_solver_would_take_too_long(monkeypatch):
    X, y = checkerboard(3000)
    assert mc.KernelSVM(30, gamma=3).fit(X, y).landmarks_ is None
    monkeypatch.setattr(trainer, "_MAX_EXACT_WORK", 1e6)
    monkeypatch.setattr(trainer.nystrom, "usual_landmarks", lambda n_rows: 200)
    model = mc.KernelSVM("cv", gamma=3).fit(X, y)
    assert model.landmarks_ == len(model.support_) == 200
    assert model.score(*checkerboard(1000, seed=1)) > 0.92


@pytest.mark.parametrize("multi_class", ["one_vs_one", "one_vs_all", "crammer_singer", "weston_watkins"])
@pytest.mark.parametrize("C", [1e7, 1e12, 1e300])
def test_a_huge_C_ends_with_a_warning(C, multi_class):
    X, y = blobs(n_rows=90, n_features=1, n_classes=3)
    with pytest.warns(ConvergenceWarning, match="Lower C"):
        model = mc.KernelSVM(C, multi_class=multi_class).fit(np.vstack([X, X[:5]]), np.r_[y, (y[:5] + 1) % 3])
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("C", [1e6, 1e12])
def test_a_huge_C_on_separable_rows_gives_the_hard_margin(C):
    X, y = blobs(n_classes=2)
    ours, peer = mc.KernelSVM(C, gamma=0.5).fit(X, y), SVC(C=1e4, gamma=0.5, tol=1e-6).fit(X, y)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)


def test_max_iter_stops_it_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert mc.KernelSVM(max_iter=3).fit(*blobs()).n_iter_.max() == 3


def test_many_tiny_classes_and_one_of_a_single_row_are_all_learnt():
    X, y = blobs(n_rows=299, n_classes=150, spread=30)
    assert mc.KernelSVM(100).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (mc.KernelSVM(kernel="precomputed"), np.ones((4, 3)), "square"),
        (mc.KernelSVM(kernel="precomputed", landmarks=2), np.eye(4), "landmarks has no meaning"),
        (mc.KernelSVM(positive_weight=2), np.eye(4), "one_vs_all"),
        (mc.KernelSVM(kernel="poly", gamma=1, degree=9), 1e6 * np.eye(4), "overflow"),
        (mc.KernelSVM(), 1e20 * np.eye(4), "Scale the features"),
    ],
)
def test_a_mistake_is_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("model", "alternative"),
    [
        (mc.KernelSVM(), "one_vs_all"),
        (mc.KernelSVM(multi_class="one_vs_all"), "KNeighbors"),
        (mc.KernelSVM(landmarks=10**6), "fewer landmarks"),
        (mc.OneVsOne(mc.LinearSVM()), "OneVsAll"),
        (mc.GaussianDiscriminant(), "NaiveBayes"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_with_an_alternative(model, alternative):
    with pytest.raises(ValueError, match=f"needs .* GB.*{alternative}"):
        model.fit(sp.eye_array(600_000, format="csr"), np.arange(600_000) // 2)
