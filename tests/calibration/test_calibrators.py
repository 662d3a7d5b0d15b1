"""Each map against an independent fit, and the choice between them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.calibration import _sigmoid_calibration
from sklearn.isotonic import IsotonicRegression

import manyclass as mc
from manyclass.calibration.calibrator import METHODS
from manyclass.calibration.densities import SHAPES, ClassDensities, fit_density, log_density
from manyclass.calibration.fitting.maps import fit_affine, fit_isotonic, fit_tempered_sigmoid
from manyclass.calibration.maps import TemperedSigmoid
from manyclass.calibration.sigmoids import ClassSigmoids
from manyclass.compute.softmax import log_odds
from manyclass.utils.errors import DataWarning
from tests.support import drawn_from


def scored_rows(n_rows=600, n_classes=4, seed=0):
    random = np.random.default_rng(seed)
    codes = random.integers(0, n_classes, n_rows)
    scores = random.normal(size=(n_rows, n_classes)) + 2 * np.eye(n_classes)[codes]
    return scores, codes, random.integers(1, 4, n_rows).astype(float)


def calibrated(scores, labels, method="auto", weights=None):
    return mc.Calibrated("precomputed", method).fit(scores, labels, weights)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e4)])
def test_sigmoids_are_platts_at_any_scale(scale, shift):
    scores, codes, weights = scored_rows()
    found = ClassSigmoids.fitted(scale * scores + shift, codes, weights).chances(scale * scores + shift)
    for code, column in enumerate(scores.T):
        slope, offset = _sigmoid_calibration(column, codes == code, weights)
        assert_allclose(found[:, code], expit(-slope * column - offset), atol=1e-4)


@pytest.mark.parametrize("is_warm", [False, True])
def test_sigmoids_reach_their_optimum_on_heavy_tails_and_rare_classes(is_warm):
    random = np.random.default_rng(0)
    codes = random.choice(3, 4000, p=[0.9, 0.095, 0.005])
    scores = 20 * np.eye(3)[codes] - random.exponential(size=(4000, 3)) ** 4
    start = ClassSigmoids.fitted(scores, codes, np.ones(4000)) if is_warm else None
    scores, codes = scores[::2], codes[::2]
    found = ClassSigmoids.fitted(scores, codes, np.ones(2000), start)
    for code, column in enumerate(scores.T):
        count = np.count_nonzero(codes == code)
        targets = np.where(codes == code, 1 - 1 / (count + 2), 1 / (2000 - count + 2))

        def loss(point, column=column, targets=targets):
            logits = point[0] * column + point[1]
            return np.sum(np.logaddexp(0, logits) - targets * logits)

        best = minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-10).fun
        assert loss([found.slopes[code], found.offsets[code]]) == pytest.approx(best, rel=1e-6)


def test_no_tempered_sigmoid_nearby_has_a_lower_loss():
    scores = np.random.default_rng(0).normal(size=(20_000, 4))
    codes = drawn_from(truth_of("tempered_sigmoid", scores))
    found = fit_tempered_sigmoid(scores, codes, np.ones(len(codes)))

    def loss(point):
        proba = TemperedSigmoid(found.temperature, *point).probabilities(scores)
        return -np.log(proba[np.arange(len(codes)), codes]).mean()

    point = found.slope, found.bend, found.knee
    assert loss(point) == pytest.approx(minimize(loss, point, method="Nelder-Mead", tol=1e-6).fun, abs=2e-5)


@pytest.mark.parametrize("digits", [1, 9])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_isotonic_curves_are_scikit_learns(digits, is_weighted):
    (scores, codes, weights), queries = scored_rows(), 3 * scored_rows(seed=1)[0]
    scores, codes, weights = scores.round(digits), codes + (codes == 1), weights**is_weighted
    found = fit_isotonic(scores, codes, weights).chances(queries)
    for code, column in enumerate(scores.T):
        peer = IsotonicRegression(out_of_bounds="clip").fit(column, codes == code, weights)
        assert_allclose(found[:, code], peer.predict(queries[:, code]), atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_density_has_unit_area_and_no_other_is_likelier(shape):
    random, (power, is_asymmetric) = np.random.default_rng(0), SHAPES[shape]
    values, weights = np.sort(random.gumbel(3, 2, 501)), random.integers(1, 4, 501).astype(float)
    found, grid = fit_density(values, weights, shape, np.ptp(values)), np.linspace(-100, 100, 200_001)

    def surprise(point):
        widths = np.exp(point[1:] if is_asymmetric else point[[1, 1]])
        return -weights @ log_density(values, np.r_[point[0], widths], power) / weights.sum()

    best = min(minimize(surprise, [mode, 0.5, 0.5], method="Nelder-Mead", tol=1e-9).fun for mode in (1, 3, 5))
    assert surprise(np.r_[found[0], np.log(found[1:])]) == pytest.approx(best, abs=1e-5)
    assert np.trapezoid(np.exp(log_density(grid, found, power)), grid) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("shape", "family"), [("gaussian", stats.norm), ("laplace", stats.laplace)])
def test_densities_give_bayes_rule(shape, family):
    scores, codes, _ = scored_rows(2002, 2)
    codes[:2] = 0, 1 - np.count_nonzero(codes[2:]) % 2  # odd counts have one median
    queries, own, others = np.linspace(0, 2, 9), scores[codes == 1, 1], scores[codes == 0, 1]
    masses = [(len(side) + 1) * family.pdf(queries, *family.fit(side)) for side in (own, others)]
    found = ClassDensities.fitted(scores, codes, np.ones(len(codes)), shape).chances(np.c_[queries, queries])
    assert_allclose(found[:, 1], masses[0] / sum(masses), atol=1e-9)


@pytest.mark.parametrize("is_full", [False, True])
def test_vector_and_matrix_scaling_reach_their_optimum(is_full):
    scores, codes, weights = scored_rows(200, 3)
    logits, is_free = log_softmax(scores * [1, 2, 0.5], axis=1), np.eye(3) + is_full > 0

    def logs(point):
        return log_softmax(logits + logits @ (point[:9].reshape(3, 3) * is_free) + point[9:], axis=1)

    def objective(point):
        penalty = np.r_[np.where(np.eye(3), 3, 6).ravel(), 3, 3, 3] @ point**2
        return penalty - weights @ logs(point)[np.arange(200), codes]

    found = fit_affine(np.exp(logits), codes, weights, np.ones(3, bool), is_full)
    assert_allclose(found.probabilities(np.exp(logits)), np.exp(logs(minimize(objective, np.zeros(12)).x)), atol=1e-4)


@pytest.mark.parametrize(("width", "spread"), [(2, 1), (5, 0), (37, 3), (37, 300)])
def test_log_odds_are_each_class_against_the_log_sum_of_the_others(width, spread):
    logs = np.random.default_rng(0).normal(0, spread, (50, width)).round()
    wanted = [logs[:, at] - np.logaddexp.reduce(np.delete(logs, at, axis=1), axis=1) for at in range(width)]
    assert_allclose(log_odds(logs), np.transpose(wanted), atol=1e-10)


def test_log_odds_survive_near_certainty():
    logs = np.array([[0, -800, -900], np.log([0.5, 0.3, 0.2])])
    assert_allclose(log_odds(logs), [[800, -800, -900], [0, np.log(3 / 7), np.log(1 / 4)]], atol=1e-12)


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_every_method_mends_overconfidence(method):
    scores, codes, _ = scored_rows(8000)
    truth, bold = softmax(2 * scores[4000:], axis=1), softmax(9 * scores, axis=1)
    found = calibrated(bold[:4000], codes[:4000], method).predict_proba(bold[4000:])
    assert_allclose(found.sum(axis=1), 1)
    assert mc.metrics.log_loss(codes[4000:], bold[4000:]) > 1
    assert mc.metrics.log_loss(codes[4000:], found) < mc.metrics.log_loss(codes[4000:], truth) + 0.04


@pytest.mark.parametrize("method", ["auto", "temperature", "tempered_sigmoid", "vector", "matrix", "sigmoid"])
def test_a_calibrated_model_comes_back_almost_unchanged(method):
    truth = softmax(3 * np.random.default_rng(0).normal(size=(10_000, 4)), axis=1)
    assert np.abs(calibrated(truth, drawn_from(truth), method).predict_proba(truth) - truth).mean() < 0.008


@pytest.mark.parametrize("method", ["temperature", "sigmoid", "isotonic"])
def test_probabilities_near_one_are_told_apart(method):
    chances, labels = np.repeat([0.001, 0.999, 0.999999], 100), np.arange(300) % 100 < np.repeat([30, 70, 85], 100)
    assert_allclose(calibrated(chances, labels, method).predict_proba([0.999, 0.999999])[:, 1], [0.7, 0.85], atol=0.03)


@pytest.mark.parametrize("copies", [1, 10])
@pytest.mark.filterwarnings("ignore:.*too few rows")
def test_isotonic_plateaus_keep_the_order_and_stop_short_of_certainty(copies):
    model = calibrated([1, 2, 3, 4] * copies, [0, 1, 0, 1] * copies, "isotonic")
    found = model.predict_proba([-1e9, 1, 2, 2.5, 3, 4, 1e9])[:, 1]
    assert (np.diff(found) > 0).all()
    assert 0 < found[0] < found[-1] < 1


@pytest.mark.parametrize("method", ["temperature", "tempered_sigmoid", "sigmoid", "isotonic", *SHAPES])
@pytest.mark.filterwarnings("ignore:.*too few rows")
def test_a_higher_score_never_lowers_its_class(method):
    for seed in range(12):
        random, count = np.random.default_rng(seed), 4 + 3 * seed
        labels, scores = np.arange(count) % 2, random.standard_t(2, count)
        model = calibrated(scores + (seed % 3 - 1) * labels, labels, method)
        assert np.diff(model.predict_proba(np.linspace(-30, 30, 200))[:, 1]).min() > -1e-12


@pytest.mark.parametrize("method", [name for name in METHODS if "temper" not in name])
def test_a_class_with_too_few_rows_falls_back_and_is_named(method):
    scores, codes, _ = scored_rows(900)
    rows = (codes < 3) | (np.cumsum(codes == 3) <= 2)
    with pytest.warns(DataWarning, match='1 class had too few rows.*shared calibrator: "rare"'):
        model = calibrated(scores[rows], np.array(["a", "b", "c", "rare"])[codes[rows]], method)
    assert model.predict_proba([[-1, -1, -1, 5]])[0, 3] > 0.8


def truth_of(kind, scores):
    logits = {
        "temperature": 2 * scores,
        "tempered_sigmoid": 3 * log_expit(3 * scores),
        "vector": log_softmax(scores, axis=1) * [2, 1, 1.5, 0.5] + [1, 0, 0, -1],
        "matrix": 2 * scores + 1.5 * np.roll(scores, 1, axis=1),
        "isotonic": np.log(0.02 + (scores > [-1, 0, 0.5, 1])),
    }[kind]
    return softmax(logits, axis=1)


@pytest.mark.parametrize("kind", ["temperature", "tempered_sigmoid", "vector", "matrix", "isotonic"])
def test_auto_finds_the_map_that_made_the_labels(kind):
    scores = np.random.default_rng(0).normal(size=(6000, 4))
    model = calibrated(scores, drawn_from(truth_of(kind, scores)))
    assert model.method_ in ((kind, "matrix") if kind == "vector" else (kind,))
    assert np.abs(model.predict_proba(scores) - truth_of(kind, scores)).mean() < 0.05


def test_auto_is_not_fooled_by_a_map_that_learns_noise():
    for seed in range(30):
        scores = np.random.default_rng(seed).normal(size=(300, 10))
        model = calibrated(scores, drawn_from(softmax(scores, axis=1), seed))
        assert_array_equal(model.predict(scores), scores.argmax(axis=1))


@pytest.mark.parametrize("method", METHODS)
def test_weights_are_copies(method):
    scores, codes, weights = scored_rows(150)
    copied = calibrated(scores.repeat(weights.astype(int), axis=0), codes.repeat(weights.astype(int)), method)
    assert_allclose(
        calibrated(scores, codes, method, weights).predict_proba(scores), copied.predict_proba(scores), atol=1e-4
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["constant", "one-hot", "huge", "tiny", "minus infinity"])
def test_degenerate_scores_give_proper_probabilities(method, kind):
    scores, codes, _ = scored_rows(200)
    is_top = scores == scores.max(axis=1, keepdims=True)
    scores = {
        "constant": 0 * scores + 7,
        "one-hot": 1.0 * is_top,
        "huge": 1e14 * scores,
        "tiny": 1e-14 * scores,
        "minus infinity": np.where(is_top | (scores > 0), scores, -np.inf),
    }[kind]
    found = calibrated(scores, codes, method).predict_proba(scores)
    assert found.min() > 0
    assert mc.metrics.log_loss(codes, found) < (1.4 if kind == "constant" else 1.2 if method in SHAPES else 0.8)
