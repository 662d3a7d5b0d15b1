"""What every estimator must do, on each solver in turn."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import manyclass as mc
from tests.support import SOLVERS, blobs, force_solver, tickets, unit_rows, word_counts

ESTIMATORS = {
    "logistic": mc.LogisticRegression(C=0.3, tol=1e-5),
    "svm": mc.LinearSVM(C=0.1, tol=1e-5),
    "balanced svm": mc.LinearSVM(C=0.1, positive_weight="balanced", class_weight="balanced", tol=1e-5),
    # Accuracy moves in jumps, so by that metric two fits that differ within `tol` could choose different models.
    "auto": mc.AutoClassifier(metric="log_loss", params={"tol": 1e-5, "fit_intercept": True}),
    "elastic net": mc.LogisticRegression(C=0.5, l1_ratio=0.5, tol=1e-5),
    "perceptron": mc.Perceptron(),
    "huber": mc.RobustRegression(tol=1e-5),
    "kernel": mc.KernelSVM(C=3, tol=1e-5),
    "neighbours": mc.KNeighbors(4, weights="distance"),
    "tree": mc.DecisionTree(min_samples_leaf=3),
    "boosting": mc.GradientBoosting(),
    "network": mc.NeuralNetwork((16, 12), max_iter=30),
    "forest": mc.RandomForest(20),
    "bayes": mc.NaiveBayes("gaussian"),
    "discriminant": mc.GaussianDiscriminant(),
    "coupled pairs": mc.OneVsOne(mc.KernelSVM(tol=1e-5), combine="wu_lin_weng"),
}
VARIANTS = {
    "bayes svm": mc.BayesSVM(C=0.1, tol=1e-5),
    "logistic cv": mc.LogisticRegression(C="cv", tol=1e-5),
    "crammer-singer": mc.LinearSVM(C=0.1, multi_class="crammer_singer", tol=1e-5),
    "codes": mc.OutputCodes(mc.NaiveBayes("gaussian"), code="sparse"),
    "calibrated": mc.Calibrated(mc.LinearSVM(C=0.1, tol=1e-5)),
    "weston-watkins": mc.LinearSVM(C=0.1, multi_class="weston_watkins", tol=1e-5),
    "hinge": mc.LinearSVM(C=1, loss="hinge", positive_weight=2.5, tol=1e-5),
    "lasso cv": mc.LogisticRegression(C="cv", l1_ratio=1, cv_rule="one_standard_error", tol=1e-5),
    "grouped": mc.LogisticRegression(l1_ratio=1, grouped=True, penalty_factor=[0, 1, 1, 2, 2, 3], tol=1e-5),
    "capped": mc.LogisticRegression(l1_ratio=0.9, penalty_cap=1, loss_cap=2.5, tol=1e-5),
    "smoothed": mc.LogisticRegression(C=0.3, label_smoothing=0.2, tol=1e-5),
    "unpenalised": mc.LogisticRegression(C=np.inf, tol=1e-5),
    "capped absolute": mc.RobustRegression(loss="capped_absolute", l1_ratio=0.5, tol=1e-5),
    "squared cv": mc.RobustRegression(C="cv", loss="squared", tol=1e-5),
    "kernel crammer-singer": mc.KernelSVM(C=3, multi_class="crammer_singer", tol=1e-5),
    "one-vs-all": mc.OneVsAll(mc.LogisticRegression(tol=1e-5), positive_weight="balanced"),
    "race": mc.AutoClassifier(metric="log_loss"),
    "kernel cv": mc.KernelSVM(C="cv", gamma="cv", tol=1e-5),
    "kernel one-vs-all": mc.KernelSVM(kernel="linear", multi_class="one_vs_all", positive_weight="balanced", tol=1e-5),
    "kernel weston-watkins": mc.KernelSVM(multi_class="weston_watkins", tol=1e-5),
    "landmarks": mc.KernelSVM(landmarks=30, tol=1e-5),
    "neighbours cv": mc.KNeighbors("cv", metric="manhattan"),
    "pruned tree": mc.DecisionTree("entropy", ccp_alpha="cv"),
    "extra trees": mc.RandomForest(20, splitter="random", min_samples_leaf=2),
    "boosted pairs": mc.OneVsOne(mc.GradientBoosting(max_iter=8, early_stopping=False), combine="wu_lin_weng"),
    "quadratic": mc.GaussianDiscriminant("per_class", shrinkage="cv"),
    "pairs": mc.OneVsOne(mc.LogisticRegression(tol=1e-5), combine="hastie_tibshirani"),
    "svm in lanes": mc.OneVsAll(mc.LinearSVM(C=0.1, tol=1e-5)),
    "kernel codes": mc.OutputCodes(mc.KernelSVM(tol=1e-5)),
    "calibrated by matrix": mc.Calibrated(mc.LogisticRegression(tol=1e-5), "matrix"),
    "calibrated by sigmoids": mc.Calibrated(mc.NaiveBayes("gaussian"), "sigmoid"),
    "calibrated by densities": mc.Calibrated(mc.GaussianDiscriminant(), "gaussian"),
    "label tree": mc.LabelTree(C=0.1, branching=3, prune=0, tol=1e-5),
    "hierarchical": mc.Hierarchical(mc.LogisticRegression(tol=1e-5)),
    "sequence": mc.SequenceClassifier(C=0.3, tol=1e-5),
    "calibrated by pairs": mc.Calibrated(mc.KernelSVM(tol=1e-5), "pairwise"),
}


@pytest.fixture(params=[*ESTIMATORS, *(pytest.param(name, marks=pytest.mark.slow) for name in VARIANTS)])
def estimator(request):
    return clone((ESTIMATORS | VARIANTS)[request.param])


@pytest.fixture
def classifier(estimator):
    if not is_classifier(estimator):
        pytest.skip("a regression has no classes")
    return estimator


@pytest.fixture
def _order_free(estimator):
    if isinstance(estimator, mc.Perceptron):
        pytest.skip("an online learner depends on the order of rows, and of tied classes")


order_free = pytest.mark.usefixtures("_order_free")
for_classes = pytest.mark.usefixtures("classifier")


@pytest.fixture(params=[2, 4], ids=["binary", "four classes"])
def data(request):
    X, y = blobs(n_rows=160, n_classes=request.param, spread=0.6)
    return 0.4 * X * (np.abs(X) > 0.3), y


@pytest.fixture(params=SOLVERS)
def solver(request, monkeypatch, estimator):
    """Handing over to float64 is right for some C of a search, a capped or absent penalty, and kinks at 1e-5."""
    settings = estimator.get_params()
    if "newton" not in request.param and not has_linear_solver(estimator):
        pytest.skip("the other two names run it on sparse and on dense rows")
    if is_searched(estimator) and request.param not in (
        ("dual", "batch") if has_linear_solver(estimator) else ("newton",)
    ):
        pytest.skip("a search is dozens of fits, and the plain models run on every solver")
    has_kinks = settings.get("multi_class", "one_vs_all") != "one_vs_all" or settings.get("loss") == "hinge"
    force_solver(
        monkeypatch,
        request.param,
        may_hand_over=settings.get("C", "cv") in ("cv", np.inf) or settings.get("penalty_cap") or has_kinks,
    )


def is_searched(estimator):
    settings = estimator.get_params(deep=False).values()
    return isinstance(estimator, mc.AutoClassifier | mc.Calibrated) or "cv" in settings


def is_many_fits(estimator):
    """Then its threads take whole fits, however small. What threads do within one is tested on the plain models."""
    settings = estimator.get_params()
    has_machines = isinstance(estimator, mc.KernelSVM) and estimator.multi_class != "one_vs_one"
    return is_searched(estimator) or has_machines or "estimator" in settings or settings.get("penalty_cap")


def has_linear_solver(estimator):
    """The contract's `AutoClassifier` with pinned parameters races only linear families."""
    settings = estimator.get_params()
    return settings.get("params") or any(name.endswith("fit_intercept") for name in settings)


def scores(model, X):
    return next(
        getattr(model, name) for name in ("predict_proba", "decision_function", "predict") if hasattr(model, name)
    )(X)


def tolerance(estimator):
    """How far two fits' scores may differ: by rounding, unless a solver stops at `tol=1e-5`, a relative loss."""
    settings = estimator.get_params()
    if not isinstance(estimator, mc.AutoClassifier) and 1e-5 not in (
        settings.get("tol"),
        settings.get("estimator__tol"),
    ):
        return 1e-10
    return 0.003 if isinstance(settings.get("estimator", estimator), mc.KernelSVM) else 0.02


def assert_same_fit(estimator, X, first, second, atol=None):
    atol = atol or tolerance(estimator)
    assert_allclose(scores(clone(estimator).fit(*first), X), scores(clone(estimator).fit(*second), X), atol=atol)


def expected_failures(estimator):
    names = [f"check_sample_weight_equivalence_on_{storage}_data" for storage in ("dense", "sparse")]
    if isinstance(estimator, mc.GaussianDiscriminant) and not estimator.shrinkage:
        return dict.fromkeys(names, "their covariance is singular, which magnifies rounding")
    is_calibrated_by_label = isinstance(estimator, mc.MultiLabel) and estimator.estimator is None
    if is_calibrated_by_label or isinstance(estimator, mc.LabelTree | mc.Hierarchical | mc.SequenceClassifier):
        return dict.fromkeys(names, "it computes in float32")
    return dict.fromkeys(names, "it learns online") if isinstance(estimator, mc.Perceptron) else {}


@parametrize_with_checks(
    [
        mc.LogisticRegression(),
        mc.LogisticRegression(l1_ratio=0.5, label_smoothing=0.1),
        mc.LogisticRegression(C="cv"),
        mc.LinearSVM(),
        mc.LinearSVM(C="cv"),
        mc.LinearSVM(multi_class="crammer_singer"),
        mc.LinearSVM(multi_class="weston_watkins"),
        mc.Perceptron(),
        mc.RobustRegression(),
        mc.KernelSVM(),
        mc.KernelSVM(kernel="precomputed"),
        mc.KNeighbors(),
        mc.DecisionTree(),
        mc.GradientBoosting(),
        mc.NeuralNetwork(),
        mc.BayesSVM(),
        mc.RandomForest(20),
        mc.NaiveBayes(),
        mc.GaussianDiscriminant(),
        mc.GaussianDiscriminant("per_class", shrinkage=0.1),
        mc.OneVsAll(LogisticRegression()),
        mc.OneVsAll(mc.LinearSVM()),
        mc.OneVsOne(mc.KernelSVM(), combine="wu_lin_weng"),
        mc.OneVsOne(mc.DecisionTree(min_weight_fraction_leaf=0.01)),
        mc.OutputCodes(mc.LogisticRegression()),
        mc.Calibrated(mc.LinearSVM()),
        mc.Calibrated(LogisticRegression(solver="newton-cholesky", tol=1e-9), "isotonic"),
        mc.Calibrated(mc.KernelSVM(kernel="precomputed"), "pairwise"),
        mc.LabelTree(branching=2),
        mc.Hierarchical(),
        mc.MultiLabel(mc.LinearSVM()),
        mc.MultiLabel(LogisticRegression(solver="newton-cholesky", tol=1e-9), chain=True),
        mc.MultiLabel(),
        mc.SequenceClassifier(),
        mc.AutoClassifier(),
        mc.TableFeatures(),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@order_free
@for_classes
def test_renaming_classes_changes_no_prediction(estimator, solver):
    X, y = blobs(n_rows=160, spread=0.6)
    names = np.array(["z", "a", "m", "b"])
    plain, renamed = clone(estimator).fit(X / 3, y), clone(estimator).fit(X / 3, names[y])
    assert_allclose(scores(renamed, X / 3), scores(plain, X / 3)[:, np.argsort(names)], atol=tolerance(estimator))


def test_the_batch_changes_no_prediction(estimator, solver, data):
    X, y = data
    model = estimator.fit(X, y)
    assert_allclose(np.concatenate([scores(model, X[[row]]) for row in range(9)]), scores(model, X)[:9], atol=1e-12)


@order_free
def test_row_order_changes_no_prediction(estimator, solver, data):
    X, y = data
    assert_same_fit(estimator, X, (X, y), (X[::-1], y[::-1]))


@order_free
def test_weight_k_equals_k_copies_and_weight_zero_equals_removal(estimator, solver, data):
    X, y = data
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    assert_same_fit(estimator, X, (X, y, weights), (X.repeat(weights, axis=0), y.repeat(weights)))


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_an_exact_search_by_any_metric_ignores_names_order_and_copies(metric):
    X, y = blobs(n_rows=160, spread=0.6)
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    model = mc.AutoClassifier(metric=metric, params={"tol": 1e-7})
    weighted = clone(model).fit(X, y, weights)
    copied = clone(model).fit(X.repeat(weights, axis=0)[::-1], -y.repeat(weights)[::-1])
    assert_allclose(copied.predict_proba(X)[:, ::-1], weighted.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("n_classes", [3, 4])
@for_classes
def test_a_weightless_class_is_removed_but_keeps_its_column(estimator, solver, n_classes):
    X, y = blobs(n_rows=160, n_classes=n_classes, spread=0.6)
    X, kept = X / 3, y != 1
    weighted, removed = clone(estimator).fit(X, y, kept.astype(float)), clone(estimator).fit(X[kept], y[kept])
    found, wanted = np.delete(scores(weighted, X), 1, axis=1), scores(removed, X)
    assert_array_equal(weighted.classes_, np.arange(n_classes))
    assert np.isfinite(scores(weighted, X)).all()
    assert 1 not in weighted.predict(X)
    assert_allclose(found if wanted.ndim == 2 else found[:, 1] - found[:, 0], wanted, atol=tolerance(estimator))


def scrambled(X):
    """CSR with int64 indices, each entry split in two, and columns in falling order."""
    cells = sp.csr_array(X[:, ::-1])
    matrix = sp.csr_array(X.shape)
    matrix.data, matrix.indptr = cells.data.repeat(2) / 2, 2 * cells.indptr.astype(np.int64)
    matrix.indices = (X.shape[1] - 1 - cells.indices).repeat(2).astype(np.int64)
    return matrix


def parts_of(X):
    return [X.data, X.indices, X.indptr] if sp.issparse(X) else [X]


def test_all_storage_agrees_and_input_is_never_modified(estimator, solver):
    X, y = blobs(n_rows=160, spread=0.6)
    X = np.round(8 * X * (np.abs(X) > 0.3)) / 16  # exact in float32
    expected = fitted_scores(estimator, X, y)
    for stored in (sp.csr_matrix, sp.csc_array, scrambled, np.asfortranarray, np.float32):
        other, before = stored(X), stored(X)
        for part in parts_of(other):
            part.flags.writeable = False
        assert_allclose(
            fitted_scores(estimator, other, y), expected, atol=tolerance(estimator), err_msg=stored.__name__
        )
        for part, original in zip(parts_of(other), parts_of(before), strict=True):
            assert_array_equal(part, original)


@pytest.mark.parametrize("dense_solver", ["batch", "newton"])
def test_a_timestamp_sized_shift_changes_nothing(estimator, data, monkeypatch, dense_solver):
    # A hierarchy learns its tree on centred rows, and then hands its classifiers the shifted ones.
    may_hand_over = estimator.get_params().get("C") == np.inf or isinstance(estimator, mc.Hierarchical)
    force_solver(monkeypatch, dense_solver, may_hand_over)
    X, y = data
    shifted = X + 1.7e9 * (np.arange(X.shape[1]) == 2)
    atol = max(tolerance(estimator), 1e-4)  # the shift itself rounds the column, by 1e-7
    assert_allclose(scores(clone(estimator).fit(shifted, y), shifted), scores(estimator.fit(X, y), X), atol=atol)


@for_classes
def test_probabilities_are_proper_and_agree_with_predict(estimator, solver, data):
    X, y = data
    model, queries = estimator.fit(X, y), np.vstack([X, 1e6 * X[:5], 0 * X[:1]])
    inside = model.estimator if isinstance(model, mc.OneVsAll) else model
    if isinstance(inside, mc.LinearSVM | mc.Perceptron | mc.KernelSVM | mc.OutputCodes):
        assert not hasattr(model, "predict_proba")
        return
    probabilities = model.predict_proba(queries)
    assert probabilities.shape == (len(queries), y.max() + 1)
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(queries))


@pytest.mark.parametrize(
    "names",
    [["01", "1", "NA", 'é, "x"\n'], [-7, 0, 3, 2**60], [1.0, 2.0, 3.0, 4.0], [False, True, False, True]],
    ids=["strings", "integers", "floats", "booleans"],
)
@for_classes
@pytest.mark.filterwarnings("ignore:Some classes are separable")
def test_labels_come_back_unchanged_after_save_and_pickle(estimator, names, tmp_path):
    X, y = blobs(spread=20)
    labels = [names[code] for code in y]
    mc.save(estimator.fit(X, labels), tmp_path / "model")
    for model in (mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        assert [(type(label), label) for label in model.predict(X).tolist()] == [(type(v), v) for v in labels]
        assert_array_equal(scores(model, X), scores(estimator, X))
        assert repr(model.get_params()) == repr(estimator.get_params())


def test_pandas_rows_go_by_position(estimator, data):
    X, y = data
    index, weights = np.resize([9, 3, 3, 7], len(y)), 1.0 + np.arange(len(y)) % 3
    frame = pd.DataFrame(X, index=index)
    indexed = frame, pd.Series(y, index=index[::-1]), pd.Series(weights, index=index + 1)
    assert_same_fit(estimator, X, indexed, (X, y, weights), atol=1e-6)


@for_classes
def test_class_weights_by_name_are_row_weights(estimator, data):
    X, y = data
    labels, estimator = y.astype(str), estimator.set_params(class_weight=None)
    by_row = clone(estimator).fit(X, labels, np.where(y == 1, 5, 1))
    assert_allclose(scores(estimator.set_params(class_weight={"1": 5}).fit(X, labels), X), scores(by_row, X))


def large_problem(kind, estimator):
    """Large enough to be cut into several tasks."""
    if kind == "dense":
        n_rows, n_features = (1000, 20) if is_many_fits(estimator) else (9000, 100)
        return blobs(n_rows, n_features, n_classes=20, spread=2 / n_features**0.5)
    X, y = word_counts(n_rows=1200, n_classes=20 if is_many_fits(estimator) else 40)
    return unit_rows(X), y


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_the_thread_count_changes_no_bit(estimator, kind):
    X, y = large_problem(kind, estimator)
    X = X[:, :200] if isinstance(estimator, mc.GaussianDiscriminant) else X
    settings = {"tol": 1e-3, "penalty_factor": None} | (
        {"label_smoothing": 0.1} if estimator.get_params().get("C") == np.inf else {}
    )
    settings["estimator__tol"] = 1e-3
    estimator.set_params(**{name: value for name, value in settings.items() if name in estimator.get_params()})
    one, three = (scores(clone(estimator).set_params(n_jobs=n).fit(X, y), X) for n in (1, 3))
    assert_array_equal(one, three)


def fitted_scores(estimator, X, y):
    return scores(clone(estimator).fit(X, y), X)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_fits_agree_after_a_fork_and_from_several_threads(estimator, solver):
    X, y = blobs(n_rows=200, n_classes=4 if is_many_fits(estimator) else 20, spread=0.6)
    job = estimator.set_params(n_jobs=2), X / 3, y
    expected = fitted_scores(*job)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fitted_scores, job).get(timeout=120), expected)
    with ThreadPoolExecutor(3) as threads:
        for result in threads.map(lambda _: fitted_scores(*job), range(3)):
            assert_array_equal(result, expected)


@pytest.mark.parametrize("classifier", [mc.LogisticRegression(), mc.LinearSVM()])
def test_a_text_pipeline_can_be_grid_searched(classifier):
    grid = {"textfeatures__word_ngrams": [1, 2], f"{type(classifier).__name__.lower()}__C": [1e-6, 10]}
    search = GridSearchCV(make_pipeline(mc.TextFeatures(), classifier), grid, cv=3, error_score="raise")
    restored = pickle.loads(pickle.dumps(search.fit(*tickets())))
    assert restored.score(*tickets(seed=1)) == 1
